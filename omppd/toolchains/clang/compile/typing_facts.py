"""What crosses, with its types, from host IR with debug information."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.facts import Construct, Entity, Slot, distinctly_named
from omppd.abi.flow.operations import Code
from omppd.kernels.probes import EXTERN_PROBE, PROBE
from omppd.support.errors import Refusal
from omppd.toolchains.clang.compile.arguments import outer_arguments
from omppd.toolchains.clang.compile.debug_types import DebugTypes
from omppd.toolchains.clang.compile.kernels import Kernel, argument_positions, slot_of
from omppd.toolchains.clang.compile.mappings import find_mappings
from omppd.toolchains.clang.flow.reader import Reader
from omppd.toolchains.clang.ir import Module, Node


class TypeFacts:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._reader = DebugTypes(module)
        self._mappings = list(find_mappings(module))
        self._launches = {found.kernel: found for found in reversed(self._mappings)}
        self.types = self._reader.types

    def code(self, kernels: Mapping[str, str], roots: Iterable[str]) -> Code:
        return Reader(self._module, self._reader).code(kernels, roots)

    def types_named(self, name: str) -> list[int]:
        return list(map(self._reader.read, self._reader.named(name)))

    def _variables(self, function: str) -> list[Node]:
        return list(self._module.variables_of(self._module.functions[function]).values())

    def typed(self, construct: Construct, name: str, kernel: Kernel) -> Construct:
        """`name` is Clang's own for the kernel."""
        # With debug information, a kernel that takes arguments hands them on to a function that has their true types.
        function = next((found for found in (f"{name}_debug__", name) if found in self._module.functions), None)
        if not function:
            text = "this version of Clang gives no types for this kernel, so it cannot be checked"
            raise Refusal(f"{construct.location}: {text}")
        described = {int(node["arg"]) - 1: node for node in self._variables(function) if "arg" in node}
        positions = argument_positions(self._module.functions[function])
        nodes = [described.get(position) for position in positions[len(positions) - len(kernel.arguments) :]]
        launch = self._launches.get(name)
        outer = outer_arguments(self._module, launch.function if launch else "", name, nodes)
        # IR numbers a name that is taken, which debug information does not.
        passed = list(map(slot_of, kernel.arguments))
        for position, (slot, node) in enumerate(zip(passed, nodes, strict=True)):
            if slot.variable and node:
                variable = outer.get(position) or node.get("name", slot.variable)
                clause = slot.clause.replace(f"({slot.variable})", f"({variable})")
                passed[position] = slot._replace(variable=variable, clause=clause, is_outer=position in outer)
        arguments = distinctly_named(passed)
        # An argument has its variable's name and line, but not its alignment.
        parent = self._variables(kernel.parent) if kernel.parent in self._module.functions else []
        declared = {(node.get("name"), node.get("line")): node for node in parent}
        types = {
            slot.variable: self._reader.aligned(
                self._reader.read_referred(node["type"]), declared.get((node.get("name"), node.get("line")), node)
            )
            for slot, node in zip(arguments, nodes, strict=True)
            if slot.variable and node
        }
        maps = sorted(_of_arguments(launch.slots if launch else (), arguments), key=lambda slot: slot.expression)
        mapped = {slot.variable for slot in maps}
        # Arguments are put in the host's order by their names in IR, so namesakes must be in that order already.
        has_namesakes = len({slot.name for slot in arguments}) < len(arguments)
        ordered = sorted(arguments) if kernel.can_reorder and not has_namesakes else arguments
        slots = (*maps, *(slot._replace(clause="") if slot.variable in mapped else slot for slot in ordered))
        locations = {
            slot.variable: node and self._reader.location(node) for slot, node in zip(arguments, nodes, strict=True)
        }
        declarations = {variable: location[:2] for variable, location in locations.items() if variable and location}
        by_mappers = tuple(_of_arguments(launch.by_mappers if launch else (), arguments))
        return construct._replace(slots=slots, types=types, declarations=declarations, by_mappers=by_mappers)

    def data_directives(self) -> list[Construct]:
        # `target data` makes one call at its start and one at its end.
        directives = {(found.function, found.location): found for found in reversed(self._mappings) if found.location}
        constructs = []
        for (function, location), mapping in reversed(directives.items()):
            probes = [node for node in self._variables(function) if node.get("name", "").startswith(PROBE)]
            types = {node["name"]: self.types[self._reader.read(node["type"])].target for node in probes}
            constructs.append(Construct("", function, location, mapping.slots, types, by_mappers=mapping.by_mappers))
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


def _of_arguments(maps: Iterable[Slot], arguments: Sequence[Slot]) -> Iterable[Slot]:
    """A mapping names its variable as the source does, with or without a scope."""
    for slot in maps:
        namesakes = [argument for argument in arguments if argument.variable and argument.name == slot.name]
        exact = [argument for argument in namesakes if argument.variable.endswith(slot.variable)]
        for argument in (exact or namesakes)[:1]:
            yield slot._replace(variable=argument.variable, is_outer=argument.is_outer)
