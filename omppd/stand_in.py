"""What a script of `cli.stand_ins` does in the place of a compiler. It imports as little as `omppd wrap`."""

import os
import sys

from omppd.cc import wrap
from omppd.support import environment

# These get a stand-in only so that they, and the compilers that they start, do not notice the make fragment.
LEFT_ALONE = ("nvcc", "cpp")


def main(omppd: str, home: str, last_flags: str, program: str) -> None:
    arguments = sys.argv[1:]
    # One script may have several names, as `clang` and `clang++` are one program.
    if sys.argv[0].startswith(f"{home}/"):
        program = _with_real_paths(sys.argv[0], home)
    if _is_for_stand_in_below(program, arguments):
        environment.become([program, *arguments], environment.as_inherited())
    environment.settle()
    # A Makefile may have derived a path from the stand-in's, as for -Wl,-rpath,$(dir $(CC))../lib.
    arguments = [_with_real_paths(word, home) for word in arguments]
    os.environ.update({name: _with_real_paths(value, home) for name, value in os.environ.items() if home in value})
    if environment.plain_name(program) in LEFT_ALONE:
        environment.become([program, *arguments], environment.as_inherited())
    sys.argv[0] = omppd
    wrap([*_flags(last_flags), program, *arguments])


def _is_for_stand_in_below(program: str, arguments: list[str]) -> bool:
    """Whether omppd has work only if the program calls a compiler: as `ccache -s` does not, and a site's script may."""
    name = environment.plain_name(program)
    if name in environment.LAUNCHERS:
        return not arguments or arguments[0][:1] == "-" or environment.is_assignment(arguments[0])
    if name in (*environment.COMPILERS, *LEFT_ALONE) or any(
        "openmp" in word or "openacc" in word for word in arguments
    ):
        return False
    # The script may add -fopenmp by itself.
    return any(word.endswith((".c", ".cc", ".cpp", ".cxx")) for word in arguments)


def _flags(last_flags: str) -> list[str]:
    """Those of make's present target. The file with those of its last run serves a build that has kept this path."""
    given = os.environ.get("omppd_outer_flags")  # noqa: SIM112
    if given is None:
        with open(last_flags, "rb") as file:
            given = os.fsdecode(file.read())
    # They are written as for a recipe.
    if set(given).isdisjoint("$'\"\\"):
        return given.split()
    import shlex

    return shlex.split(os.path.expandvars(given))


def _with_real_paths(text: str, home: str) -> str:
    first, *others = text.split(f"{home}/")
    return first + "".join(each.partition(environment.STAND_IN_MARK)[2] for each in others)
