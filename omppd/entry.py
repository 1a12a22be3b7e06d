"""The `omppd` program. `omppd wrap` sits in every compile, so it is told apart before click is imported."""

import os
import sys

from omppd.support import environment


def main(arguments: list[str]) -> None:
    environment.settle()
    if arguments[:1] == ["wrap"] and arguments[1:] not in ([], ["--help"], ["-h"]):
        from omppd.cc import wrap

        wrap(arguments[1:])

    from omppd.cli import run

    run(arguments)


def stand_in(omppd: str, home: str, flags: list[str], program: str) -> None:
    """What a script of `cli.stand_ins` does in the place of `program`."""
    arguments = sys.argv[1:]
    names_compiler = arguments and arguments[0][:1] != "-" and not environment.is_assignment(arguments[0])
    if os.path.basename(program) in environment.LAUNCHERS and not names_compiler:
        environment.become([program, *arguments], environment.as_inherited())
    environment.settle()
    # A Makefile may have derived a path from the stand-in's, as for -Wl,-rpath,$(dir $(CC))../lib.
    arguments = [_with_real_paths(word, home) for word in arguments]
    os.environ.update({name: _with_real_paths(value, home) for name, value in os.environ.items() if home in value})
    sys.argv[0] = omppd
    main(["wrap", *flags, program, *arguments])


def _with_real_paths(text: str, home: str) -> str:
    first, *others = text.split(f"{home}/")
    return first + "".join(each.partition(environment.STAND_IN_MARK)[2] for each in others)
