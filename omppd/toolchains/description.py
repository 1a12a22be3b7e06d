"""What a compiler says of itself. Asked once, and remembered until the compiler changes."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from omppd.process import Completed, Runner
from omppd.support import cache, environment
from omppd.support.errors import Refusal, ToolFailed

_NEUTRAL = {"LC_ALL": "C", "CPATH": "", "C_INCLUDE_PATH": "", "CPLUS_INCLUDE_PATH": ""}


class Description(NamedTuple):
    flags: list[str]
    banner: str  # what `-v` printed
    macros: dict[str, str]  # under -O2
    variables: dict[str, str]  # the NAME=value lines of the banner
    programs: list[str]  # whose change makes all of this stale


def _key(driver: str, flags: Sequence[str], runner: Runner) -> tuple[object, ...]:
    # A flag may name a folder by a relative path.
    return (runner.compiler_key(driver), *flags, os.getcwd() if flags else "")


def describe(driver: str, flags: list[str], runner: Runner) -> Description:
    """`flags` are those that choose its programs. The banner that `-v` prints has such lines:

    COLLECT_GCC=gcc
    OFFLOAD_TARGET_NAMES=nvptx-none:amdgcn-amdhsa
    Target: x86_64-linux-gnu
     /usr/lib/gcc/x86_64-linux-gnu/12/cc1 -E -quiet -v /dev/null -O2 -dM
    #include <...> search starts here:
     /usr/include
    End of search list.
    """

    def ask() -> tuple[tuple[str, dict[str, str], dict[str, str], list[str]], list[str]]:
        completed = runner.run([driver, *flags, "-v", "-O2", "-E", "-dM", "-x", "c", os.devnull], _NEUTRAL)
        banner = completed.stderr
        if completed.status < 0:
            raise ToolFailed(banner.splitlines(keepends=True)[-1], completed.status)
        if completed.status:
            errors = [line for line in banner.splitlines() if "error" in line]
            raise Refusal(f"'{driver}' cannot preprocess C", *errors[:3])
        macros = dict(re.findall(r"^#define (\w+) ?(.*)", completed.stdout, re.MULTILINE))
        variables = dict(re.findall(r"^([A-Z_]+)=(.*)", banner, re.MULTILINE))
        # A wrapper such as mpicc stays the same while the compiler behind it changes.
        programs = re.findall(r'^ "?(/[^\s"]+)"? .*-(?:E|cc1)\b', banner, re.MULTILINE)
        programs += [f"{program}plus" for program in programs if program.endswith("/cc1")]
        # Clang reads the configuration files that stand beside it, and takes its C++ headers from the newest GCC.
        programs += re.findall(r"^(?:Configuration file|InstalledDir): (.*)", banner, re.MULTILINE)
        programs += re.findall(r"^Selected GCC installation: (.*)/", banner, re.MULTILINE)
        programs += environment.find_on_path(variables.get("COLLECT_GCC", driver))[:1]
        # Installing an offload compiler changes GCC's default targets.
        programs += [os.path.join(folder, "accel") for folder in variables.get("COMPILER_PATH", "").split(":")[:1]]
        return (banner, macros, variables, programs), programs

    return Description(flags, *cache.remember_until_changed(("probe", *_key(driver, flags, runner)), ask))


def search_folders(banner: str) -> list[str]:
    listed = banner.partition("#include <...> search starts here:\n")[2].partition("End of search list.")[0]
    return [os.path.normpath(line.strip()) for line in listed.splitlines() if line.startswith(" /")]


def answer(key: tuple[object, ...], command: Sequence[str], runner: Runner) -> Completed:
    """Of a question that depends on `key` alone. A failure is not remembered, since its cause may pass."""
    if known := cache.recall(key):
        return Completed(0, *known)
    completed = runner.run(command, _NEUTRAL)
    if completed.status < 0 or "signal terminated program" in completed.stderr:
        raise ToolFailed(completed.stderr, completed.status)
    if not completed.status:
        cache.store(key, (completed.stdout, completed.stderr))
    return completed


def succeeded(completed: Completed) -> Completed:
    """For a question that must have an answer."""
    if completed.status:
        errors = [line for line in completed.stderr.splitlines(keepends=True) if "error" in line]
        raise ToolFailed("".join(errors) or completed.stderr, completed.status)
    return completed


def ask_once(driver: str, found: Description, arguments: Sequence[str], runner: Runner) -> Completed:
    """A question whose answer depends on the compiler alone."""
    key = ("success", *_key(driver, found.flags, runner), *map(cache.stamp, found.programs), *arguments)
    return answer(key, [driver, *found.flags, *arguments], runner)
