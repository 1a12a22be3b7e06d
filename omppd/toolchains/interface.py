"""What the driver asks of a compiler."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from omppd.targets.target import Spec, Target
from omppd.unit.source import Preprocessor, Unit

if TYPE_CHECKING:
    from omppd.abi.facts import Facts, TableEntry
    from omppd.abi.flow.operations import Code
    from omppd.abi.types import Types
    from omppd.binary.elf import Elf
    from omppd.manifest import Manifest, Pass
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
    """One pass, compiled. Only `status` and `messages` mean anything if it failed."""

    status: int
    messages: str
    path: str

    def facts(self, variables: Sequence[str]) -> Facts:
        """With the types of these variables too, where the pass has types."""

    def untyped_code(self) -> tuple[Code, Types] | None:
        """Of a device pass with the host's text: what it does with addresses, if other units may be concerned."""

    def code(self, host_kernel_names: Mapping[str, str], host_variables: Sequence[TableEntry]) -> bytes:
        """What the object keeps of a device pass."""

    def essence(self) -> bytes:
        """Of a host pass: a digest that tells it from other units, and is the same in every build."""

    def models(self) -> list[str]: ...

    def indirect_functions(self) -> int: ...


class UniformPasses(NamedTuple):
    host: Compiled
    devices: Mapping[str, Compiled]  # by the kind of target
    has_device_code: bool


class UnitBuild(Protocol):
    """Compiles the passes of one unit. Texts are preprocessed; None stands for the source itself."""

    # Whether the compiler's own object is right for a unit with device code whose text is the same everywhere.
    native_serves_devices: bool
    # Flags with which it is right after all.
    host_flags_for_device_code: list[str]
    # Whether even a device pass with the host's text goes through `device`, and never `twin`.
    checks_every_pass: bool
    # The specifier with which it rejects a variable whose initializer must run when the program starts.
    constant_initializer: str
    devices_run_initializers: bool
    # Warnings that it withholds inside a macro's expansion.
    macro_sensitive_warnings: Sequence[str]

    def kind_of(self, target: Target) -> str:
        """Targets of one kind can share the compile of one text."""

    def why_twin(self, target: Target) -> str:
        """Why the host pass's code cannot serve a target that has the host's text; or nothing."""

    def holds_device_code(self, object_path: str) -> bool: ...

    def may_lack_initializers(self, object_path: str) -> bool:
        """Whether the host's start-up code touches a variable that devices have too, and leave as it is."""

    def workaround(self, messages: str) -> Callable[[Parsed], Parsed] | None:
        """If the messages show a known crash of the compiler: how to write a text so as to avoid it."""

    def native(self, object_path: str) -> Compiled: ...

    def uniform_passes(self, targets: Sequence[Target], host_flags: Sequence[str]) -> UniformPasses | None:
        """For a compiler whose native object serves no device: every pass of a unit in which nothing can differ.

        They are compiled from the source. None if the unit needs omppd's texts after all.
        """

    def host(self, text: str, checked: bool, differs: bool, silenced: Sequence[str]) -> Compiled:
        """Its facts have records if it is `checked`. If a pass `differs`, only omppd can link the object."""

    def host_types(self, text: str) -> Compiled:
        """A compile that makes no code. The host's own cannot give its types without changing the user's object."""

    def device(self, target: Target, text: str) -> Compiled: ...

    def twin(self, target: Target, text: str | None) -> Compiled: ...

    def seal(self, host: Compiled, manifest: Manifest | None, stage: str) -> bytes:
        """The object, or its assembly."""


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

    def pass_for(self, target: LinkTarget) -> Pass | None:
        return next((found for found in self.manifest.passes if found.target == target.label), None)

    def serves(self, target: LinkTarget) -> bool:
        return bool(self.pass_for(target)) or (self.manifest.generic and not target.embedded and not self.is_shared)

    def code_for(self, target: LinkTarget) -> Pass | Manifest:
        """The record of the code that goes into the target's image: a pass's own, or the host pass's."""
        own = self.pass_for(target)
        return own if own and own.code >= 0 else self.manifest


class LinkJob(NamedTuple):
    units: Sequence[LinkUnit]
    targets: Sequence[LinkTarget]
    flags: Sequence[str]


class LinkAdditions(NamedTuple):
    words: list[str]
    messages: str


class Toolchain(Preprocessor, Protocol):
    family: str
    version: str
    is_cxx_driver: bool

    def identity(self) -> object:
        """Changes when the compiler does."""

    def tool(self, name: str) -> str:
        """The binary utility that goes with it."""

    def specs_in_flags(self, flags: Sequence[str], catalog: Catalog) -> list[Spec] | None:
        """The targets that its own flags name; None if they leave it open."""

    def default_specs(self, catalog: Catalog) -> list[Spec]: ...

    def default_isa(self, target: Target) -> str: ...

    def check_isa(self, target: Target | LinkTarget) -> None:
        """Refuse a target that it is known to be unable to build."""

    def check_installed(self, target: Target | LinkTarget) -> None:
        """Refuse a target that it cannot link on this machine, saying what to install."""

    def offload_flags_for_host(self, flags: Sequence[str]) -> list[str]:
        """Those of its own offload flags that a native compile keeps."""

    def naming_flags(self, side_files: SideFiles, unit: Unit) -> list[str]: ...

    def flags_without_side_files(self, flags: Sequence[str]) -> list[str]: ...

    def unit_build(
        self, unit: Unit, targets: Sequence[Target], side_files: SideFiles, spool: str | None
    ) -> UnitBuild: ...

    def adopt(self, elf: Elf, manifests: Sequence[Manifest]) -> str | None:
        """If the object has device code that no manifest covers: a copy that has a manifest for it."""

    def recovered_code(self, unit: LinkUnit, target: LinkTarget) -> tuple[Code, Types] | None:
        """What a unit's device code does with addresses, where its manifest does not say but its object shows."""

    def partial_link_flags(self) -> list[str]:
        """With which a link builds no image."""

    def link_additions(self, job: LinkJob) -> LinkAdditions:
        """Build the images, and return what puts them in the program."""

    def verify_linked(self, path: str, units: Sequence[LinkUnit]) -> None:
        """Refuse an output with kernels that came from an input which omppd did not see."""
