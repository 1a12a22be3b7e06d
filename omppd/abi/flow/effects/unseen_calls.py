"""A call of a function whose code is not at hand."""

import re
from collections.abc import Mapping
from enum import Enum
from functools import partial

from omppd.abi.demangling import demangled
from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.flow.graph import OWN, Address, Graph, Holder, Mark, Memory, Origin, State, Trail, Watcher
from omppd.abi.flow.shapes import Shapes
from omppd.abi.flow.uses import Execution, HostMemory
from omppd.abi.types import UNKNOWN, VOID
from omppd.support.patterns import lazy_pattern

_OF_STD = r"_ZN?K?S[tsoa]\w+"
# Those of the standard libraries that take two pointers, and copy no bytes from one to the other.
_COPIES_NOTHING = lazy_pattern(
    r"(?:__isoc\d+_|__)?(?:\w*(?:printf|scanf)|strto\w+|strn?(?:case)?cmp|strc?spn|strstr|strpbrk"
    r"|strtok(?:_r)?|bcmp|memmem|fputs|fwrite)(?:_chk)?"
    rf"|{_OF_STD}"
)


class Callee(Enum):
    LIBRARY = "no unit defines it; it returns at most what it was given"
    UNSEEN = "it may do anything with its arguments"
    UNSEEN_WITH_VARIABLES = "it may also reach variables that the host has"


class UnseenCalls:
    def __init__(
        self,
        graph: Graph,
        hosts: HostMemory,
        shapes: Shapes,
        prototypes: Mapping[str, tuple[int, ...]],
        escapes: Watcher,
    ) -> None:
        """`escapes` is told of each function that such a function gets."""
        self._graph = graph
        self._hosts = hosts
        self._shapes = shapes
        self._prototypes = prototypes
        self._escapes = escapes

    def call(self, site: Execution, symbol: str, callee: Callee) -> None:
        arguments, pointees = site.operands[1:], self._prototypes.get(symbol, ())
        if len(pointees) != len(arguments):
            pointees = (VOID,) * len(arguments)
        for argument, pointee in zip(arguments, pointees, strict=True):
            if not self._shapes.is_bytes(pointee):
                self._graph.watch(argument, partial(self._note_argument, site, pointee))
        is_of_std = re.fullmatch(_OF_STD, symbol) is not None
        # No unit defines what `std` has besides templates. `allocator<char>` holds nothing.
        if callee is Callee.LIBRARY or (is_of_std and "<" not in demangled(symbol).replace("allocator<char>", "")):
            given = Holder()
            for argument in arguments:
                self._graph.connect(argument, given)
                self._graph.watch(argument, partial(self._pass_through, site))
                if not _COPIES_NOTHING.fullmatch(symbol):
                    self._graph.watch(argument, partial(self._fill, site, given))
        else:
            reached = self._reached(site, symbol, callee)
            self._graph.connect(reached, site.target, site.place)
            # A `std::string` copies characters, but not over the members that follow it.
            copy = site if is_of_std else site._replace(reach=UNKNOWN)
            for argument in arguments:
                self._graph.watch(argument, partial(self._fill, copy, reached))

    def _note_argument(self, site: Execution, pointee: int, address: Address, trail: Trail) -> None:
        if address.is_pointer:
            self._hosts.note_use(site, pointee, address, trail)

    def _pass_through(self, site: Execution, address: Address, trail: Trail) -> None:
        if address.memory.function:
            self._escapes(address, trail)
        elif address.is_pointer:
            moved = Address(address.memory) if address.memory.is_hosts else address._replace(state=State.LOOSE)
            self._hosts.give(site, moved, trail)

    def _reached(self, site: Execution, symbol: str, callee: Callee) -> Holder:
        """What it may return, and may store in all of the device's memory that it can get hold of."""
        graph, name = self._graph, unmangled_name(symbol)
        hosts = Address(self._hosts.elsewhere)
        given = Trail(Origin(name, f"what '{name}' gives" if name else "what a call by pointer gives"))
        within, reached = Holder(), Holder()
        visited = {graph.initial}

        def reach(address: Address, trail: Trail) -> None:
            if address.memory.is_hosts:
                graph.add(reached, hosts, given)
                if symbol and not _COPIES_NOTHING.fullmatch(symbol):
                    self._hosts.note_call(site, symbol, address, trail)
            elif address.memory.function:
                self._escapes(address, trail)
            elif address.is_pointer and address.memory not in visited:
                visited.add(address.memory)
                self._hosts.given_away.setdefault(address.memory, given)
                loose = address._replace(state=State.LOOSE)
                graph.read(loose, within)
                graph.connect(reached, graph.cell_at(loose), site.place)
                # Otherwise all that it gives counts as the host's already.
                if callee is Callee.UNSEEN:
                    graph.add(reached, loose, trail)

        if callee is Callee.UNSEEN:
            graph.add(reached, Address(Memory()), OWN)
        else:
            graph.add(reached, hosts, given)
        graph.watch(within, reach)
        for argument in site.operands[1:]:
            graph.connect(argument, within)
        return reached

    def _fill(self, site: Execution, reached: Holder, own: Address, _: Trail) -> None:
        """It may copy any of the host's memory that it has reached into the device's own, whatever the types say."""

        def share(held: Address, trail: Trail) -> None:
            if held.memory.is_hosts and held.is_pointer:
                self._hosts.exchange(site, variable, held, trail)

        # A struct that is passed in registers may be copied too.
        is_passed = own.state is State.DATA and self._shapes.is_aggregate(own.type)
        variable = own._replace(state=State.EXACT, mark=Mark.NONE) if is_passed else own
        if variable.is_pointer and not own.memory.is_hosts and not own.memory.function:
            self._graph.watch(reached, share)
