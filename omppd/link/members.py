"""Which of a link's units the linker takes, since it takes only some members of an archive."""

from collections.abc import Sequence

from omppd.link.units import LinkLine
from omppd.process.reruns import Rerun
from omppd.session import Session
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.interface import LinkTarget, LinkUnit, unit_symbol

# A trial link must not write the files that the user names with these.
_REPORTS = ("-Map", "--dependency-file")
# In what `ld -y` prints: `libk.a(k.o): definition of omppd_unit_5f2c`. gold says "reference to" instead, and lld says
# "lazy definition of" for a member that it leaves out.
_TAKEN = lazy_pattern(r"(?:(?<!lazy )definition of|(?<!<internal>: )reference to) (\w+)")


class Members:
    def __init__(self, session: Session, line: LinkLine) -> None:
        self._session = session
        self._line = line
        # The same object may stand both by itself and in a library.
        members_first = sorted(line.units, key=lambda unit: not unit.is_member)
        self._units = list({unit.manifest.id: unit for unit in members_first}.values())
        self.forcing_flags: list[str] = []

    def pulled(self, reason: Rerun = Rerun.MEMBERS_UNKNOWN) -> list[LinkUnit]:
        """A trial link traces the symbol that each unit has, and so shows which members the linker takes."""
        session = self._session
        members = [unit for unit in self._units if unit.is_member]
        if not members:
            return self._units
        session.runner.log.again(f"{session.command.output or 'a.out'} was linked", reason)
        trial = self._line.command(keep_offload_flags=False, first=self.forcing_flags)
        trial += session.toolchain.linker.flags_for_no_images
        for option in _REPORTS:
            if any(option in word for word in trial if word.startswith("-")):
                trial += ["-Xlinker", f"{option}={session.runner.temporary('report')}"]
        trial += [f"-Wl,-y,{unit_symbol(unit.manifest.id)}" for unit in members]
        completed = session.runner.run([*trial, "-o", session.runner.temporary("trial")], {"LC_ALL": "C"})
        defined = set(_TAKEN.findall(completed.stdout + completed.stderr))
        return [unit for unit in self._units if not unit.is_member or unit_symbol(unit.manifest.id) in defined]

    def with_device_needs(self, units: list[LinkUnit], targets: Sequence[LinkTarget]) -> list[LinkUnit]:
        """Also pull in the members that only device code refers to, which the host's link would leave out."""
        while True:
            needed = {unit_id for target in targets for unit_id in self._needed(units, target)}
            flags = {f"-Wl,-u,{unit_symbol(unit_id)}" for unit_id in needed}.difference(self.forcing_flags)
            if not flags:
                return units
            # The host code of those members may need further members.
            self.forcing_flags += sorted(flags)
            units = self.pulled(Rerun.MEMBER_FOR_DEVICE)

    def _needed(self, units: Sequence[LinkUnit], target: LinkTarget) -> set[str]:
        """The ids of the units that are not taken, and that the target's code needs."""
        taken = {unit.manifest.id for unit in units}
        spare = [unit for unit in self._units if unit.manifest.id not in taken]
        definers = {name: unit for unit in [*reversed(spare), *units] for name in unit.code_for(target).defines}
        needed: set[str] = set()
        pending = list(units) if spare else []
        while pending:
            for name in pending.pop().code_for(target).needs:
                definer = definers.get(name)
                if definer and definer.manifest.id not in taken and definer.manifest.id not in needed:
                    needed.add(definer.manifest.id)
                    pending.append(definer)
        return needed
