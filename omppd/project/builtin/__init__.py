"""The preprocessor of `--no-compiler`. pcpp expands macros and evaluates conditions; no system header is read."""

import os
import re
from collections.abc import Callable, Sequence

from omppd.process import Completed
from omppd.project.builtin.predefined import predefined_macros
from omppd.targets.target import Target
from omppd.unit.source import FORCED_INCLUDE_OPTIONS, Unit


class BuiltinPreprocessor:
    vendor = "gnu"
    has_dispatch = True
    has_begin_declare_target = True
    replaces_every_call = True
    locates_addresses = False
    gpu_macros: Sequence[str] = ()

    def __init__(self) -> None:
        self.machine = os.uname().machine.replace("arm64", "aarch64")
        self.unread_headers: set[str] = set()  # the system headers that it has skipped

    def standard_folders(self, cxx: bool) -> Sequence[str]:
        return ()

    def own_folders(self) -> Sequence[str]:
        return ()

    def preprocess(self, unit: Unit, target: Target, locate: Callable[[str], str], parses: bool = False) -> Completed:
        from omppd.project.builtin.reader import DirectiveReader
        from omppd.project.builtin.search import Search

        unit = unit.for_target(target)
        defines = [*predefined_macros(unit, self.machine).items(), ("__OMPPD__", "1"), *target.defines]
        preamble = [f"#define {name} {value}" for name, value in defines]
        preamble += filter(None, (_directive(*flag) for flag in unit.preprocessor_flags))
        forced = [*target.includes, *unit.values(*FORCED_INCLUDE_OPTIONS)]
        reader = DirectiveReader(Search(unit, locate), self.unread_headers)
        return reader.read_unit(locate(unit.source), "\n".join(preamble), forced)

    def examine(self, unit: Unit, target: Target, text: str, wants_assembly: bool) -> Completed:
        """With no compiler to ask, nothing is said."""
        return Completed(0, "", "")

    def expand(self, text: str) -> str:
        """Pragmas leave `preprocess` expanded already, so only the definitions have to go."""
        return re.sub(r"(?m)^#.*\n", "", text)

    def predefined(self, unit: Unit, target_attribute: str) -> frozenset[str]:
        features = (f"-m{feature}" for feature in target_attribute.split(",") if feature)
        return frozenset(predefined_macros(unit._replace(flags=unit.flags.plus(*features)), self.machine))


def _directive(option: str, value: str) -> str:
    name, equals, definition = value.partition("\n")[0].partition("=")
    return {"-D": f"#define {name} {definition if equals else 1}", "-U": f"#undef {name}"}.get(option, "")
