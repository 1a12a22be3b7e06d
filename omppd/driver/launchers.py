"""`omppd wrap ccache gcc`, which is run as `ccache omppdcc --omppd-compiler=gcc`.

With the launcher around omppd, one cached result covers every pass, and `omppdcc -E` tells the launcher all that it
needs. Around each pass, the launcher would see temporary files with new names each time, and never find a result.
"""

import os
import sys

from omppd.command.arguments import Command
from omppd.driver.fingerprint import fingerprint
from omppd.support import environment

# sccache and icecc take only compilers that they know, so omppd runs them itself, for its native compiles.
_TAKE_ANY_COMPILER = ("ccache", "distcc")


def hand_over(command: Command, programs: list[str]) -> list[str]:
    """Become the launcher if it is of use. Otherwise return the programs for a native compile."""
    *launchers, compiler = programs
    names = [os.path.basename(launcher) for launcher in launchers]
    if not all(name in _TAKE_ANY_COMPILER for name in names):
        return programs
    if command.stage != "object" or len(command.sources) != 1 or command.only_plans or environment.is_below_distcc():
        return [compiler]
    variables = environment.as_inherited()
    if "ccache" in names:
        variables["CCACHE_COMPILERCHECK"] = f"string:{fingerprint(command, compiler)}"
    wrapper = os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "omppdcc")
    own = [word for word in command.own_words if not word.startswith("--omppd-compiler=")]
    wrapped = [wrapper, f"--omppd-compiler={compiler}", *own, *command.passed_through]
    return environment.become([*launchers, *wrapped], variables)
