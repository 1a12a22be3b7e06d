"""The `omppd` program. `omppd wrap` sits in every compile, so it is told apart before click is imported."""

from omppd.support import environment


def main(arguments: list[str]) -> None:
    environment.settle()
    if arguments[:1] == ["wrap"] and arguments[1:] not in ([], ["--help"], ["-h"]):
        from omppd.cc import wrap

        wrap(arguments[1:])

    from omppd.cli import run

    run(arguments)
