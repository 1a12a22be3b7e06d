"""What crosses, with its types, from host IR with debug information."""

import re
from collections.abc import Sequence
from functools import cached_property

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.facts import Construct, Entity, type_symbol
from omppd.abi.untyped import cast_types
from omppd.errors import Refusal
from omppd.kernels.probes import EXTERN_PROBE, PROBE
from omppd.toolchains.clang.casts import Casts
from omppd.toolchains.clang.debug_types import DebugTypes
from omppd.toolchains.clang.ir import Module, Node
from omppd.toolchains.clang.mappings import find_mappings


class TypeFacts:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._reader = DebugTypes(module)
        self._casts = Casts(module, self._reader)
        self._mappings = list(find_mappings(module))
        self.types = self._reader.types

    def _variables(self, function: str) -> list[Node]:
        return list(self._module.variables_of(self._module.functions[function]).values())

    def typed(self, kernel: Construct, name: str, device_variables: Sequence[Entity]) -> Construct:
        """`name` is Clang's own for the kernel."""
        # With debug information, a kernel that takes arguments hands them on to a function that has their true types.
        function = next((found for found in (f"{name}_debug__", name) if found in self._module.functions), None)
        if not function:
            raise Refusal(
                f"{kernel.location}: this version of Clang gives no types for this kernel, so it cannot be checked"
            )
        crossing = {slot.variable for slot in kernel.slots if slot.variable}
        arguments = [node for node in self._variables(function) if "arg" in node and node.get("name") in crossing]
        # An argument has its variable's name and line, but not its alignment.
        parent = self._variables(kernel.parent) if kernel.parent in self._module.functions else []
        declared = {(node.get("name"), node.get("line")): node for node in parent}
        types = {
            node["name"]: self._reader.aligned(
                self._reader.read_referred(node["type"]), declared.get((node["name"], node.get("line")), node)
            )
            for node in arguments
        }
        maps = next((found.slots for found in self._mappings if found.kernel == name), ())
        maps = tuple(slot for slot in maps if slot.variable in crossing)
        mapped = {slot.variable for slot in maps}
        slots = (*maps, *(slot._replace(clause="") if slot.variable in mapped else slot for slot in kernel.slots))
        casts = cast_types(self.types, types, device_variables, lambda untyped: self._casts.of_kernel(name, untyped))
        return kernel._replace(slots=slots, types=types, casts=casts)

    def data_directives(self) -> list[Construct]:
        # `target data` makes one call at its start and one at its end.
        directives = {
            (found.function, found.location): found.slots for found in reversed(self._mappings) if found.location
        }
        constructs = []
        for (function, location), slots in reversed(directives.items()):
            probes = [node for node in self._variables(function) if node.get("name", "").startswith(PROBE)]
            types = {node["name"]: self.types[self._reader.read(node["type"])].target for node in probes}
            constructs.append(Construct("", function, location, slots, types, {}))
        return constructs

    @cached_property
    def _extern_probes(self) -> dict[str, Node]:
        nodes = (
            self._module.node(reference)
            for reference, text in self._module.metadata.items()
            if f'name: "{EXTERN_PROBE}' in text
        )
        return {node["name"].removeprefix(EXTERN_PROBE): node for node in nodes}

    def entities(self, symbols: Sequence[str]) -> dict[str, Entity]:
        """These, and the types that were probed."""
        symbols = [*symbols, *(name for name in self._extern_probes if name.startswith(type_symbol("")))]
        return {
            symbol: entity for symbol in symbols if (entity := self._entity(symbol.removesuffix("_decl_tgt_ref_ptr")))
        }

    def _entity(self, symbol: str) -> Entity | None:
        module, name = self._module, unmangled_name(symbol)
        if (function := module.functions.get(symbol)) and function.debug:
            node = module.node(function.debug)
        elif debug := re.search(r"!dbg (!\d+)", module.globals.get(symbol, "")):
            node = module.node(module.node(debug[1])["var"])
        elif probe := self._extern_probes.get(name):
            return Entity(name, self.types[self._reader.read(probe["type"])].target, self._reader.location(probe))
        else:
            return None
        return Entity(
            node.get("name", name),
            self._reader.aligned(self._reader.read(node["type"]), node),
            self._reader.location(node),
        )
