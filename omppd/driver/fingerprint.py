"""A digest of all that shapes an object and that ccache cannot see: omppd, the compiler, and the trait files."""

import os

import omppd
from omppd.command import options
from omppd.command.arguments import Command, Flags
from omppd.command.properties import CHOOSES_PROGRAMS
from omppd.process import Runner
from omppd.support import cache


def fingerprint(command: Command, compiler: str) -> str:
    """ccache asks before every compile, so the answer is remembered."""
    flags = list(command.flags(options.COMPILE).only(CHOOSES_PROGRAMS))
    own = [word for word in command.own_words if word.startswith(("--omppd-targets=", "--omppd-selectors="))]
    with Runner() as runner:
        key = ("fingerprint", omppd.__file__, runner.compiler_key(compiler), flags, own)
        return cache.remember_until_changed(key, lambda: _compute(command, compiler, runner))


def _package_files() -> list[str]:
    walk = os.walk(os.path.dirname(omppd.__file__), followlinks=True)
    folders = [(folder, names) for folder, _, names in walk if os.path.basename(folder) != "__pycache__"]
    return sorted(os.path.join(folder, name) for folder, names in folders for name in names)


def _compute(command: Command, compiler: str, runner: Runner) -> tuple[str, list[str]]:
    from omppd.session import open_session
    from omppd.support.text import digest, read_bytes

    session = open_session(command, [compiler], runner)
    toolchain, package = session.toolchain, _package_files()
    # Contents, not paths or times, so that machines with the same software can share a cache.
    contents = [digest(read_bytes(path)) for path in [*package, *session.catalog.paths.values()]]
    found = digest(contents, toolchain.identity(), toolchain.offloading.specs(Flags(), session.catalog))
    return found.hex(), [*package, *session.configuration_files()]
