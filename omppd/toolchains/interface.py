"""What omppd asks of a compiler.

A `Toolchain` preprocesses, and has four more parts: `Offloading` knows its targets, a `UnitBuild` compiles the passes
of one unit, `Modules` finds and makes the interfaces of C++20 modules, and a `Linker` builds images.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from omppd.command.arguments import Command, Flags
from omppd.process import Completed
from omppd.targets.target import Spec, Target
from omppd.unit.source import Preprocessor, Unit

if TYPE_CHECKING:
    from omppd.abi.facts import Facts
    from omppd.abi.flow.operations import Code
    from omppd.abi.types import Types
    from omppd.binary.elf import Elf
    from omppd.manifest import Manifest, PassRecord
    from omppd.syntax.modules import ModuleUse
    from omppd.syntax.unit import Parsed
    from omppd.targets.catalog import Catalog

# Only a link through omppd defines it, so its name is the message that any other link gives.
GUARD = "this_object_must_be_linked_by_omppd"


def unit_symbol(unit_id: str) -> str:
    return f"omppd_unit_{unit_id}"


class SideFiles(NamedTuple):
    """Coverage notes, split DWARF and their like are named PREFIX + STEM + their own suffix."""

    prefix: str
    stem: str
    source_suffix: str


class Compiled(Protocol):
    """One pass, compiled. It has no facts if it failed."""

    status: int
    messages: str

    def facts(self, variables: Sequence[str]) -> Facts:
        """With the types of these variables too, where the pass has types."""


class UniformPasses(NamedTuple):
    """The passes of a unit whose text is the same for every target."""

    host: Compiled
    devices: Mapping[str, Compiled]  # by the kind of target; a kind that is missing takes the host pass's code
    has_device_code: bool
    may_map_constant: bool = False  # `tofrom`, with no clause that says so
    may_lack_template: bool = False  # a variable template that is declared for devices
    may_compute_constant: bool = False  # when the program starts, and on the host alone


class DeviceCode(NamedTuple):
    content: bytes  # what the link makes an image from
    # What a pass that was not checked does with addresses, if that may concern other units.
    untyped: tuple[Code, Types] | None
    messages: str = ""  # from making the code


class ObjectContents(NamedTuple):
    """What a unit's manifest needs from its passes, besides their facts."""

    host_digest: bytes  # tells the unit from others, and is the same in every build
    models: list[str]  # of omp and acc, those that its kernels use
    indirect: int  # the number of its `indirect` functions
    devices: Mapping[Compiled, DeviceCode]


class Crash(NamedTuple):
    sign: str  # a pattern that the compiler's messages then match
    avoid: Callable[[Parsed], Parsed]


class UnitBuild(ABC):
    """Compiles the passes of one unit, from preprocessed texts. A compiler has one of the two kinds below."""

    # The specifier with which the compiler rejects a variable whose initializer must run when the program starts.
    constant_initializer: str
    devices_run_initializers: bool
    forgets_pointer_members = False  # as in map(s.n, s.p[:s.n])
    copies_reduced_members = False  # so that a kernel's reduction(+: member) is lost
    # Warnings that the compiler withholds inside a macro's expansion, and so gives only for preprocessed text.
    macro_sensitive_warnings: Sequence[str]
    crashes: Sequence[Crash] = ()

    @abstractmethod
    def of_unit(self, unit: Unit) -> UnitBuild:
        """The build of the same source with other flags."""

    def check_text(self, text: Parsed, read: Callable[[str], str]) -> None:
        """Refuses a text that the preprocessor made otherwise than a compile would. `read` gives a file's text."""
        return

    @abstractmethod
    def kind_of(self, target: Target) -> str:
        """Targets of one kind can share the compile of one text."""

    @abstractmethod
    def host(self, text: str, checked: bool, differs: bool, unpaired: Collection[str]) -> Compiled:
        """Its facts have argument records if it is `checked`. If a pass `differs`, only omppd can link the object.

        The `declare target` variables of the `unpaired` names are kept out of the run time's table. So a pointer to one
        is mapped like any other, and does not lead to the device's own.
        """

    @abstractmethod
    def host_types(self, text: str) -> Compiled:
        """A compile that makes no code. The host's own cannot give its types without changing the user's object."""

    @abstractmethod
    def device(self, target: Target, text: str) -> Compiled: ...

    @abstractmethod
    def contents(self, host: Compiled, devices: Mapping[Compiled, Mapping[str, str]]) -> ObjectContents:
        """Each device's pass comes with the host's symbols for its kernels, by its own, if it was checked."""

    @abstractmethod
    def seal(self, host: Compiled, manifest: Manifest | None, stage: str) -> bytes:
        """The host's object with the manifest in it, or its assembly."""

    def shares_launch(self, target: Target, clause: str, has_teams: bool) -> bool:
        """Whether it is among the passes that must make do with one value of `num_teams` or `thread_limit`."""
        return False

    def workaround(self, messages: str) -> Callable[[Parsed], Parsed] | None:
        """If the messages show a known crash of the compiler: how to write a text so as to avoid it."""
        return next((crash.avoid for crash in self.crashes if re.search(crash.sign, messages)), None)


class SharedCodeBuild(UnitBuild):
    """For a compiler whose host pass also makes device code that any GPU can take, as GCC's does.

    A device with the host's text then needs no compile, or only a twin: that text compiled with other flags.
    """

    flags_for_kernels: list[str]  # that the user's own command needs as well, if the unit has device code

    @abstractmethod
    def why_twin(self, target: Target) -> str:
        """Empty if the host pass's code serves."""

    @abstractmethod
    def twin(self, target: Target, text: str | None) -> Compiled:
        """With no text, it is compiled from the source."""

    @abstractmethod
    def holds_device_code(self, object_path: str) -> bool: ...

    @abstractmethod
    def passes_of_native(self, object_path: str, targets: Sequence[Target]) -> UniformPasses | None:
        """The compiler's own object, with its twins. None if the unit needs omppd's texts after all."""


class PerDeviceBuild(UnitBuild):
    """For a compiler that makes each device's code in a compile of its own, as Clang does."""

    @abstractmethod
    def passes_of_source(self, targets: Sequence[Target], host_flags: Sequence[str]) -> UniformPasses | None:
        """Every pass, compiled from the source. None if the unit needs omppd's texts after all."""

    @abstractmethod
    def offload_flags(self, targets: Sequence[Target], side: str) -> list[str]:
        """With which the compiler by itself writes the code of one `side`, or of both if that is empty."""

    @abstractmethod
    def host_output(self, targets: Sequence[Target], text: str, ending: Sequence[str]) -> Completed:
        """Write the host's code alone. `ending` holds the user's flags for the stage and the output."""

    @abstractmethod
    def for_device_outputs(
        self, targets: Sequence[Target], ending: Sequence[str]
    ) -> tuple[PerDeviceBuild, dict[str, str]]:
        """A build whose devices' code has the form that `ending` asks for, and the file for each, by its label."""


class Modules(ABC):
    """The interface files of one command's C++20 modules. `interfaces` are those made for a device, by module."""

    serves_every_target: bool  # whether a device with the host's text can read the host's file

    @abstractmethod
    def imported_file(self, name: str) -> str | None: ...

    @abstractmethod
    def written_file(self, name: str, output: str) -> str | None:
        """Where the command puts the interface of the module that it compiles to `output`."""

    @abstractmethod
    def reading(self, unit: Unit, use: ModuleUse, interfaces: Mapping[str, list[str]]) -> Unit:
        """The unit, for one compile that reads these interfaces and leaves the user's files alone."""

    @abstractmethod
    def make(
        self, unit: Unit, target: Target, text: str, use: ModuleUse, interfaces: Mapping[str, list[str]]
    ) -> tuple[Completed, list[str]]:
        """A device's interface from its text of a module, with the flags of the unit that imports it."""

    def rules(self, unit: Unit, uses: Sequence[ModuleUse], target: str) -> str:
        """The compiler's make rules for passes with these uses, less their headers. Empty if it adds none."""
        return ""

    def write_for_host(self, unit: Unit, text: str, path: str) -> Completed:
        """For a compiler whose host pass does not write the interface by itself."""
        return Completed(0, "", "")


class LinkTarget(NamedTuple):
    label: str
    embedded: bool
    triples: tuple[str, ...]
    isa: str


class LinkUnit(NamedTuple):
    name: str
    manifest: Manifest
    elf: Elf
    is_member: bool  # of an archive
    is_foreign: bool  # made by the compiler alone

    @property
    def is_shared(self) -> bool:
        return not self.elf.relocatable

    @property
    def has_cxx_kernels(self) -> bool:
        return self.manifest.language == "c++" and bool(self.manifest.kernels)

    def pass_for(self, target: LinkTarget) -> PassRecord | None:
        return next((found for found in self.manifest.passes if found.target == target.label), None)

    def serves(self, target: LinkTarget) -> bool:
        return bool(self.pass_for(target)) or (self.manifest.generic and not target.embedded and not self.is_shared)

    def code_for(self, target: LinkTarget) -> PassRecord | Manifest:
        """The record of the code that goes into the target's image: a pass's own, or the host pass's."""
        own = self.pass_for(target)
        return own if own and own.code >= 0 else self.manifest


class LinkRequest(NamedTuple):
    units: Sequence[LinkUnit]
    targets: Sequence[LinkTarget]
    flags: Flags


class LinkAdditions(NamedTuple):
    words: list[str]
    messages: str


class Linker(ABC):
    flags_for_partial_link: Sequence[str] = ()  # of objects with device code
    flags_for_no_images: list[str]  # for a partial link or a trial

    def unit_symbols(self, elf: Elf, unit_id: str) -> dict[str, str | None]:
        """Those by which a link finds an object's one unit, each with the section that it starts."""
        return {unit_symbol(unit_id): None}

    @abstractmethod
    def finishing_edits(self, joined: Elf, tag: str) -> list[str]:
        """Flags for `objcopy` that hide an object's device code and tables from later links. `tag` is its alone."""

    @abstractmethod
    def adopt(self, elf: Elf, manifests: Sequence[Manifest]) -> str | None:
        """If the object has device code that no manifest covers: a copy that has a manifest for it."""

    @abstractmethod
    def additions(self, request: LinkRequest) -> LinkAdditions:
        """Build the images, and return what puts them in the program."""

    @abstractmethod
    def has_other_kernels(self, linked: Elf, units: Sequence[LinkUnit]) -> bool:
        """Whether the linker took kernels from an input that is not among these."""

    def recovered_code(self, unit: LinkUnit, target: LinkTarget) -> tuple[Code, Types] | None:
        """What a unit's device code does with addresses. Only for a compiler whose passes do not always record that."""
        return None


class Offloading(Protocol):
    def specs(self, flags: Flags, catalog: Catalog) -> tuple[list[Spec], bool]:
        """The targets that the compiler would build with these flags, and whether the flags name them."""

    def default_isa(self, target: Target) -> str:
        """Empty to leave the choice to the trait file."""

    def check_isa(self, target: Target | LinkTarget) -> None:
        """Refuse a target that the compiler is known to be unable to build."""

    def check_installed(self, target: Target | LinkTarget) -> None:
        """Refuse a target that cannot be linked on this machine, saying what to install."""


class Toolchain(Preprocessor, Protocol):
    driver_takes_md: bool  # whether its driver reads `-Wp,-MD,FILE` as its own `-MD -MF FILE`
    family: str
    version: str
    is_cxx_driver: bool
    programs: list[str]  # the files that it consists of

    @property
    def release_warning(self) -> str:
        """Empty for a release that omppd supports."""

    @property
    def offloading(self) -> Offloading: ...

    @property
    def linker(self) -> Linker: ...

    def unit_build(self, unit: Unit, side_files: SideFiles, spool: str | None) -> UnitBuild:
        """`spool` is a file that holds a piped source."""

    def modules(self, command: Command) -> Modules: ...

    def identity(self) -> object:
        """Changes when the compiler does."""

    def tool(self, name: str) -> str:
        """The binary utility that goes with it."""

    def native_offload_flags(self, flags: Flags) -> list[str]:
        """What a native compile gets in place of the offload flags that are among these."""

    def naming_flags(self, side_files: SideFiles, unit: Unit) -> list[str]:
        """With which a compile to a temporary object gives its side files the names that the user expects."""
