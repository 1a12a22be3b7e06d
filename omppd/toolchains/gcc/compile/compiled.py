"""One pass that GCC has compiled."""

from collections.abc import Collection, Sequence
from functools import cache, cached_property

from omppd.abi.facts import Facts, TableEntry
from omppd.abi.flow.operations import Code
from omppd.abi.types import Types
from omppd.binary.elf import Elf, with_only
from omppd.support.diagnostics import Location
from omppd.support.patterns import lazy_pattern
from omppd.support.text import digest, read_bytes, read_text
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc.sections import (
    DEVICE_CODE,
    HOST_LTO,
    OPTIONS,
    device_sections,
    device_symbols,
    external_definitions,
    module_ids,
    read_table,
    streamed_kernels,
)
from omppd.toolchains.interface import DeviceCode

_UNTYPED_PARAMETER = lazy_pattern(r"PK?[vch]")  # as a symbol has it
_ZEROED = 8  # the type of a section that has no bytes in the file
# They would run the host's constructors a second time.
_START_UP = (".init_array*", ".fini_array*", ".preinit_array*", ".ctors*", ".dtors*")


class GccCompiled:
    def __init__(
        self,
        path: str,
        is_cxx: bool,
        status: int = 0,
        messages: str = "",
        command: Sequence[str] = (),
        dumps: Sequence[str] = (),
        embedded: bool = False,
    ) -> None:
        """`command` lacks the flags that name outputs. `dumps` are the suffixes of the dumps beside `path`."""
        self.path = path
        self.status = status
        self.messages = messages
        self.command = command
        self.unpaired: Collection[str] = ()  # see `UnitBuild.host`
        self.requires_unified_memory = False  # known only of a pass for the embedded device
        self._is_cxx = is_cxx
        self._dumps = dumps
        self._has_types = "records" in dumps and "accesses" in dumps
        self._embedded = embedded

    @cached_property
    def elf(self) -> Elf:
        return Elf.open(self.path)

    def facts(self, variables: Sequence[str]) -> Facts:
        elf, symbols = self.elf, device_symbols(self.elf)
        # A pass that generates no host code has no tables; its image will say how they are ordered.
        is_slim = any(symbol.name == "__gnu_lto_slim" for symbol in elf.symbols)
        kernels = streamed_kernels(elf) if is_slim else read_table(elf, "kernels")
        facts = Facts([], Types(), {}, {}, kernels, self._variable_table(), *symbols)
        return self._with_dump(facts, variables, is_slim) if "records" in self._dumps else facts

    def _variable_table(self) -> list[TableEntry]:
        table = read_table(self.elf, "variables")
        if not self.unpaired:
            return table
        from omppd.abi.dwarf_index import unmangled_name

        return [entry._replace(is_unpaired=unmangled_name(entry.symbol) in self.unpaired) for entry in table]

    def _dump(self, name: str) -> str:
        from omppd.toolchains.gcc.compile.dump import with_places_on_one_line

        try:
            return with_places_on_one_line(read_text(f"{self.path}.{name}"))
        except FileNotFoundError:
            # GCC writes none for a unit with no function.
            return ""

    def _with_dump(self, facts: Facts, wanted: Sequence[str], is_slim: bool) -> Facts:
        from omppd.abi.demangling import outer_variable
        from omppd.toolchains.gcc.compile.dump import read_constructs, unreadable
        from omppd.toolchains.gcc.compile.typing_facts import TypeFacts, outer_symbols
        from omppd.toolchains.gcc.flow.used_names import names_in_device_code

        accesses = self._dump("accesses")
        outer = outer_symbols(accesses) if self._is_cxx else {}
        names = {number: name for number, symbol in outer.items() if (name := outer_variable(symbol))}
        reported = read_constructs(self._dump("records"), names)
        built = {entry.symbol for entry in facts.kernel_table}
        dumped = {construct.symbol for construct in reported}
        if not is_slim and built - dumped:
            raise unreadable("this kernel", Location(min(built - dumped)))
        constructs = [construct for construct in reported if not construct.symbol or construct.symbol in built]
        kernels = [entry for entry in facts.kernel_table if entry.symbol in dumped]
        facts = facts._replace(constructs=constructs, kernel_table=kernels)
        if not self._has_types:
            return facts
        typing = TypeFacts(self.elf, self.command, accesses, self._is_cxx, outer.values())
        return facts._replace(
            entities=typing.entities([*wanted, *facts.defines, *facts.needs]),
            constructs=list(map(typing.typed, constructs)),
            types=typing.types,
            # Without a table, the variables that matter are those that the host has too.
            variable_table=[TableEntry(symbol) for symbol in wanted] if is_slim else facts.variable_table,
            reads=names_in_device_code(accesses),
            code=cache(typing.code),
            types_named=cache(typing.types_named),
        )

    def _untyped_code(self) -> tuple[Code, Types] | None:
        from omppd.abi.flow.builder import is_library_routine

        symbols = device_symbols(self.elf)
        if not symbols.defines and all(map(is_library_routine, symbols.needs)) and not self._may_offer_instances():
            return None
        from omppd.toolchains.gcc.flow.reader import read_untyped_code

        dump = self._dump("accesses")
        return read_untyped_code(dump, self._is_cxx) if dump else None

    def _may_offer_instances(self) -> bool:
        """No object marks explicit instances of templates. Beside kernels, only those that take `void *` count."""
        weak = [symbol for symbol in external_definitions(self.elf) if symbol.startswith("_Z") and "I" in symbol]
        return any(map(_UNTYPED_PARAMETER.search, weak)) or bool(weak and not streamed_kernels(self.elf))

    def device_code(self, gcc: CompilerBase, host: "GccCompiled", keeps_debug: bool) -> DeviceCode:
        """For a GPU, GCC's own sections of device code. For the embedded device, the machine code."""
        untyped = None if self._has_types else self._untyped_code()
        if not self._embedded:
            return DeviceCode(with_only(self.elf, device_sections(self.elf, module_ids(self.elf))), untyped)
        from omppd.toolchains.gcc.compile.clause_names import SECTION, encoded_notes

        # A device's own text may have lost the host's data directives to a cut.
        lowered = self._dump("records") or self._dump("clauses")
        notes = encoded_notes(host._dump("records") or lowered, lowered, self.elf, self.requires_unified_memory)
        output = gcc.runner.temporary("code.o")
        flags = [f"--remove-section={name}" for name in (*HOST_LTO, f"{DEVICE_CODE}*", *_START_UP)]
        flags.append(f"--add-section={SECTION}={gcc.runner.write('notes', notes)}")
        flags.append(f"--set-section-flags={SECTION}=readonly,exclude")
        if not keeps_debug:
            flags.append("--strip-debug")
        gcc.runner.check([gcc.tool("objcopy"), *flags, self.path, output])
        return DeviceCode(read_bytes(output), untyped)

    def lasting_digest(self, with_device_code: bool) -> bytes:
        # Section names hold a random number, and the recorded flags a temporary path.
        varying = (OPTIONS, ".shstrtab")
        kept = (section for section in self.elf.sections if section.type != _ZEROED and section.name not in varying)
        wanted = (section for section in kept if with_device_code or not section.name.startswith(DEVICE_CODE))
        return digest(b"".join(map(self.elf.contents, wanted)))
