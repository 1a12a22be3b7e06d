"""What a compiler says of itself. Asked once, and remembered until the compiler changes."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from omppd import cache, environment
from omppd.errors import Refusal
from omppd.process import Runner

# Flags and variables that change which programs and standard headers a driver uses.
_WITH_VALUE = ("-B", "--sysroot", "-isysroot", "-specs", "-target", "--config", "-resource-dir")
_JOINED = (*_WITH_VALUE, "--target=", "-stdlib=", "--gcc-toolchain=", "--gcc-install-dir=", "-m32", "-mx32")
_VARIABLES = (
    "PATH",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "OMPI_CC",
    "OMPI_CXX",
    "OMPI_FC",
    "MPICH_CC",
    "MPICH_CXX",
    "MPICH_FC",
)
_NEUTRAL = {"LC_ALL": "C", "CPATH": "", "C_INCLUDE_PATH": "", "CPLUS_INCLUDE_PATH": ""}


class Probe(NamedTuple):
    flags: list[str]
    banner: str  # what `-v` printed
    macros: dict[str, str]  # under -O2
    variables: dict[str, str]  # the NAME=value lines of the banner
    programs: list[str]  # whose change makes all of this stale


def _relevant(flags: Sequence[str]) -> list[str]:
    return [
        word
        for previous, word in zip(["", *flags], flags, strict=False)
        if word.startswith(_JOINED) or previous in _WITH_VALUE
    ]


def _key(driver: str, flags: Sequence[str]) -> tuple[object, ...]:
    paths = [os.path.realpath(path) for path in environment.find_on_path(driver)]
    place = os.getcwd() if flags else ""
    return (driver, *map(cache.stamp, paths), *flags, place, *(os.environ.get(name) for name in _VARIABLES))


def probe(driver: str, all_flags: Sequence[str], runner: Runner) -> Probe:
    flags = _relevant(all_flags)

    def ask() -> tuple[str, dict[str, str], dict[str, str], list[str]]:
        completed = runner.run([driver, *flags, "-v", "-O2", "-E", "-dM", "-x", "c", os.devnull], _NEUTRAL)
        if completed.status:
            errors = [line for line in completed.stderr.splitlines() if "error" in line]
            raise Refusal(f"'{driver}' cannot preprocess C", *errors[:3])
        variables = dict(re.findall(r"^([A-Z_]+)=(.*)", completed.stderr, re.MULTILINE))
        programs = re.findall(r'^ "?(/[^\s"]+)"? .*-(?:E|cc1)\b', completed.stderr, re.MULTILINE)
        programs += environment.find_on_path(variables.get("COLLECT_GCC", driver))[:1]
        return (
            completed.stderr,
            dict(re.findall(r"^#define (\w+) ?(.*)", completed.stdout, re.MULTILINE)),
            variables,
            programs,
        )

    # A wrapper such as mpicc stays the same while the compiler behind it changes.
    programs = cache.remember(("programs", *_key(driver, flags)), lambda: ask()[3])
    return Probe(flags, *cache.remember(("probe", *_key(driver, flags), *map(cache.stamp, programs)), ask))


def search_folders(banner: str) -> list[str]:
    listed = banner.partition("#include <...> search starts here:\n")[2].partition("End of search list.")[0]
    return [os.path.normpath(line.strip()) for line in listed.splitlines() if line.startswith(" /")]


def ask_once(driver: str, found: Probe, arguments: Sequence[str], runner: Runner) -> tuple[str, str]:
    """The output and the messages of a question whose answer depends on the compiler alone."""
    key = ("answer", *_key(driver, found.flags), *map(cache.stamp, found.programs), *arguments)
    return cache.remember(key, lambda: runner.run([driver, *found.flags, *arguments], _NEUTRAL)[1:])
