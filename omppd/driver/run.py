"""One command that has work for omppd, from start to end."""

import os
import shlex
import sys

import omppd
from omppd import cache
from omppd.driver import options
from omppd.driver.command import Argument, Command
from omppd.driver.compile import compile_source
from omppd.driver.outputs import Outputs
from omppd.driver.session import Session
from omppd.errors import Refusal, ToolFailed
from omppd.process import Runner
from omppd.text import digest, encode, read_bytes


def run(command: Command, compiler: list[str], idle_reason: str) -> int:
    """`idle_reason` says why the command is the compiler's own, if it is."""
    if idle_reason and not command.own_values("fingerprint"):
        plan = f"pass through: {idle_reason}\n    {shlex.join(compiler + command.passed_through)}\n"
        sys.stdout.buffer.write(encode(plan))
        return 0
    with Runner() as runner:
        session = Session(command, compiler, runner)
        if command.own_values("fingerprint"):
            session.print(_fingerprint(session) + "\n")
        else:
            _build(session)
    return 0


def _fingerprint(session: Session) -> str:
    package = os.path.dirname(omppd.__file__)
    walk = os.walk(package, followlinks=True)
    files = sorted(
        os.path.join(folder, name) for folder, _, names in walk for name in names if "__pycache__" not in folder
    )

    def compute() -> str:
        return digest(*(digest(os.path.relpath(path, package), read_bytes(path)) for path in files)).hex()

    # Contents, not times, so that machines with the same software can share a cache.
    own = cache.remember(("fingerprint", *map(cache.stamp, files)), compute)
    return digest(own, session.toolchain.identity(), session.toolchain.default_specs(session.catalog)).hex()


def _build(session: Session) -> None:
    command = session.command
    _check_output_is_no_input(command)
    sources = command.sources if command.models else []
    objects: dict[Argument, str] = {}
    failure = None
    # As with the compiler, one source's failure does not stop the rest.
    for source in sources:
        outputs = Outputs(command, source, session.runner)
        try:
            compile_source(session, source, outputs)
            objects[source] = outputs.main
        except Refusal as refusal:
            session.say(refusal.render())
            failure = failure or ToolFailed("", refusal.status)
    if failure:
        raise failure
    if command.stage == "link":
        from omppd.driver.link import link

        link(session, objects)


def _check_output_is_no_input(command: Command) -> None:
    output = command.output
    for argument in command.arguments if output and os.path.isfile(output) else ():
        if (
            argument.role == options.INPUT
            and os.path.exists(argument.value)
            and os.path.samefile(argument.value, output or "")
        ):
            raise Refusal(f"the input file '{argument.value}' is the same as the output file")
