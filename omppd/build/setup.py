"""What stays the same through every round of a unit's build."""

from collections.abc import Sequence
from typing import NamedTuple

from omppd.build.questions import Examiner
from omppd.process import Runner
from omppd.regions.source import Sources
from omppd.toolchains.interface import UnitBuild
from omppd.unit.front import PassText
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

    @property
    def host(self) -> PassText:
        return self.texts[0]

    @property
    def devices(self) -> Sequence[PassText]:
        return self.texts[1:]

    def text(self, label: str) -> PassText:
        return next(text for text in self.texts if text.target.label == label)

    def examiner(self, label: str) -> Examiner:
        target = self.text(label).target
        return lambda text: self.compiler.examine(self.unit, target, text, False)
