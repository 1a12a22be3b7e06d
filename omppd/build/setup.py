"""What stays the same through every round of a unit's build."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from omppd.build.questions import Examiner
from omppd.process import Runner
from omppd.regions.source import Sources
from omppd.targets.target import Target
from omppd.toolchains.interface import SharedCodeBuild, UnitBuild
from omppd.unit.passes import PassText
from omppd.unit.source import Preprocessor, Unit


class Setup(NamedTuple):
    unit: Unit
    texts: Sequence[PassText]  # the host's comes first
    sources: Sources
    compiler: Preprocessor
    build: UnitBuild
    runner: Runner
    wants_object: bool = True  # else the host's pass does without its host code too
    takes_shortcuts: bool = True  # else each device's text is compiled, and with every body that compiles
    host_ending: str = ""  # is added to the text of the host's object
    # By a pass's label, if its compiles need flags of their own. The one for the host's object never does.
    unit_for: Callable[[str], Unit] | None = None
    imported_constants: frozenset[str] = frozenset()  # of C++20 modules, whose values may differ by target

    @property
    def checks_every_pass(self) -> bool:
        """Whether even a device with the host's text gets a compile of its own, which is compared with the host's."""
        return not self.takes_shortcuts or not isinstance(self.build, SharedCodeBuild)

    def why_twin(self, target: Target) -> str:
        return self.build.why_twin(target) if isinstance(self.build, SharedCodeBuild) else ""

    def shows_host_types(self, target: Target) -> bool:
        """Whether this device's compile of the host's text can stand for the compile for the host's types."""
        is_plain = self.takes_shortcuts and not self.unit_for
        return is_plain and isinstance(self.build, SharedCodeBuild) and not target.embedded

    @property
    def host(self) -> PassText:
        return self.texts[0]

    @property
    def devices(self) -> Sequence[PassText]:
        return self.texts[1:]

    def text(self, label: str) -> PassText:
        return next(text for text in self.texts if text.target.label == label)

    def build_for(self, label: str) -> UnitBuild:
        return self.build.of_unit(self.unit_for(label)) if self.unit_for else self.build

    def examiner(self, label: str) -> Examiner:
        target = self.text(label).target
        return lambda text: self.compiler.examine(
            self.unit_for(label) if self.unit_for else self.unit, target, text, False
        )
