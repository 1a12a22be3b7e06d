"""Timing two ways of doing one job against each other."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str]


class Way(NamedTuple):
    """Commands that run one after another, and what must happen, untimed, before each such run."""

    commands: Sequence[Command]
    prepare: Callable[[], object] = lambda: None
    statuses: Sequence[int] = (0,)


class Row(NamedTuple):
    work: str
    peer_name: str
    goal: float | None  # for the ratio of elapsed times
    omppd: Way
    peer: Way
    rounds: int
    processor_goal: float | None = None


def environment(folder: Path) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("MAKE", "MFLAGS", "PYTHONDONTWRITEBYTECODE"))
    }
    return inherited | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(folder / "cache"),
    }


def _start(command: Command, folder: Path) -> subprocess.Popen[bytes]:
    with open(folder / "output", "wb") as output:
        return subprocess.Popen(command, cwd=folder, env=environment(folder), stdout=output, stderr=output)


def _finish(process: subprocess.Popen[bytes], way: Way, folder: Path) -> None:
    if process.wait() not in way.statuses:
        sys.exit(f"{process.args!r} failed:\n{(folder / 'output').read_text()[-2000:]}")


class Times(NamedTuple):
    elapsed: float
    processor: float  # user and system, of the commands and all their children
    own: float  # the part of that which is not their children's


def _processor_seconds() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def _own_seconds(process: subprocess.Popen[bytes]) -> float:
    """Waits for it to end. Until it is reaped, the kernel still has its own user and system time."""
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def times(way: Way, folder: Path) -> Times:
    way.prepare()
    start, used, own = time.perf_counter(), _processor_seconds(), 0.0
    for command in way.commands:
        process = _start(command, folder)
        own += _own_seconds(process)
        _finish(process, way, folder)
    return Times(time.perf_counter() - start, _processor_seconds() - used, own)


def seconds(way: Way, folder: Path) -> float:
    return times(way, folder).elapsed


def peak_megabytes(way: Way, folder: Path) -> float:
    """Of the commands' own processes, not their children. Watching would disturb a timing, so this is a run apart."""
    way.prepare()
    peak = 0
    for command in way.commands:
        process = _start(command, folder)
        while process.poll() is None:
            with suppress(OSError, IndexError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, int(status.split("VmHWM:")[1].split()[0]))
            time.sleep(0.002)
        _finish(process, way, folder)
    return peak / 1024


def compare(row: Row, folder: Path) -> str:
    """A row of the table: medians of interleaved runs, after one run of each that fills the caches."""
    memory = peak_megabytes(row.omppd, folder)
    seconds(row.peer, folder)
    pairs = [(times(row.omppd, folder), times(row.peer, folder)) for _ in range(row.rounds)]
    cells = [row.work, row.peer_name]
    for measure, goal in (("elapsed", row.goal), ("processor", row.processor_goal)):
        measured = [(getattr(own, measure), getattr(peer, measure)) for own, peer in pairs]
        cells += [f"{statistics.median(runs):.3f}" for runs in zip(*measured, strict=True)]
        cells += [f"{statistics.median(own / peer for own, peer in measured):.2f}", f"{goal:g}" if goal else ""]
    tools = statistics.median((own.processor - own.own) / peer.processor for own, peer in pairs)
    cells.append(f"{tools:.2f}" if row.processor_goal else "")
    return f"| {' | '.join(cells)} | {memory:.0f} |"
