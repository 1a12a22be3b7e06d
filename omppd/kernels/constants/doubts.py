"""Which of the constants that a function computes before a kernel may have other values in a device's pass.

A wrong yes costs a question to the compiler, and a wrong no a wrong value. So the answer is no only for an initializer
whose every name is shown to mean the same in both passes.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from omppd.kernels.constants.construction import may_construct_differently
from omppd.kernels.constants.conversions import type_words
from omppd.kernels.constants.declarations import Local, Stretch, expressions_of, locals_of
from omppd.kernels.constants.differences import differences
from omppd.kernels.constants.generic_names import generic_names
from omppd.kernels.constants.host_functions import Closures, HostFunction, functions_at, host_functions
from omppd.kernels.index import counterpart
from omppd.support.diagnostics import Place
from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.declarators import BUILTIN_TYPES, TAGS, TYPE_OPERATORS
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

_ARITHMETIC = set("+ - * / % ( ) << > & | ^ ~".split())


class Constant(NamedTuple):
    """A local whose value may differ between the two passes."""

    on_host: Local
    on_device: Local
    # The expressions of the host's initializer that may differ. None if no compiler can know the host's value.
    doubtful: list[Stretch] | None
    may_be_converted: bool = False  # its one value, to another type than on the host
    has_generic_type: bool = False  # which may be a class that each target constructs in its own way
    marker: tuple[int, str] | None = None  # where its body may be device code: that body's `{`, and its marker


def find_constants(host: Parsed, device: Parsed, closures: Closures, trusts_names: bool) -> list[Constant]:
    """Unless it `trusts_names`, every C++ initializer with a name in it is doubtful."""
    constants = []
    handing_over = functions_at(device, closures.places)
    for item in host_functions(device, closures.places):
        twin = counterpart(item, device, host)
        if not twin:
            continue
        function = HostFunction(device, item)
        on_both_sides = item.body if item in handing_over else None
        bodies = {}
        for local in _candidates(function):
            body = function.body_at(local.head[0])
            if body is not None and function.is_used_beyond(body, local):
                is_device_code = function.marker_of(body) in closures.run_by_device
                if not is_device_code or body == on_both_sides:
                    bodies[local.head] = body
        for constant in _Comparison(host, device, trusts_names).constants(twin, item, function, bodies):
            body = bodies[constant.on_device.head]
            if function.holds_directive(body):
                constants.append(constant)
            elif function.marker_of(body) in closures.run_by_device:
                # The host's closures need its values, and the device's own need theirs. An argument serves both.
                constants.append(constant._replace(doubtful=None))
            else:
                constants.append(constant._replace(marker=(body, function.marker_of(body))))
    return constants


def _candidates(function: HostFunction) -> list[Local]:
    constants = [local for local in function.locals if local.may_be_constant]
    names = function.names_for_devices() if constants else set()
    return [local for local in constants if not names.isdisjoint(local.names)]


class _Comparison:
    """Goes through one function's locals in order, and keeps the names of those that may differ."""

    def __init__(self, host: Parsed, device: Parsed, trusts_names: bool) -> None:
        self._trusts_names = trusts_names or not host.tokens.cxx
        self._host = host
        self._device = device
        self._outside = differences(host, device)
        self._unsettled: set[str] = set()
        self._variables: set[str] = set()
        self._generic: set[str] = set()
        self._own_classes: set[str] = set()  # the function's, whose objects may start with other values

    def constants(
        self, host_item: Item, item: Item, function: HostFunction, heads: Collection[Stretch]
    ) -> Iterator[Constant]:
        """Of the locals that have these `heads`."""
        wanted = [local for local in function.locals if local.head in heads]
        if not wanted:
            return
        self._generic = generic_names(self._device, item)
        self._unsettled.update(_bound_names(self._device.tokens, item), self._generic)
        for on_host, on_device in self._paired(locals_of(self._host, host_item), function.locals):
            if not on_host:
                self._unsettled |= on_device.names
                continue
            self._note_class(on_host, on_device)
            has_value = on_device in wanted and (on_device.initializer or self._is_constructed_differently(on_device))
            if has_value and not self._is_ordinary_variable(on_host, on_device):
                yield from self._constant(on_host, on_device)
                # It will have the host's value, but its operators are the device's.
                if not self._is_number(on_host):
                    self._note(on_host, on_device)
            else:
                self._note(on_host, on_device)

    def _paired(self, on_host: list[Local], on_device: list[Local]) -> Iterator[tuple[Local | None, Local]]:
        """By the line; or, where `#if` gives each pass a declaration of its own, by the name alone."""
        device_lines = {(local.name, _line(self._device, local)) for local in on_device}
        by_line: dict[tuple[str, Place], list[Local]] = defaultdict(list)
        elsewhere: list[Local] = []
        for local in on_host:
            key = (local.name, _line(self._host, local))
            (by_line[key] if key in device_lines else elsewhere).append(local)
        for local in on_device:
            candidates = by_line[local.name, _line(self._device, local)] or elsewhere
            partner = next((other for other in candidates if not other.names.isdisjoint(local.names)), None)
            if partner:
                candidates.remove(partner)
            yield partner, local

    def _note(self, on_host: Local, on_device: Local) -> None:
        """Records whether later initializers must doubt this name.

        A variable's value is never part of a constant, so only its type counts.
        """
        head = _words(self._host, on_host.head)
        is_variable = self._reads_variable(on_device) if on_device.may_hide_const else not on_device.is_constant
        is_plain = is_variable and "auto" not in head and "[" not in head
        mine, theirs = (on_host.head, on_device.head) if is_plain else (on_host.whole, on_device.whole)
        if _words(self._host, mine) != _words(self._device, theirs) or self._is_doubtful(mine, on_host.names):
            self._unsettled |= on_device.names
        if is_plain:
            self._variables |= on_device.names

    def _note_class(self, on_host: Local, on_device: Local) -> None:
        """For a class that is defined here, or an alias of one. A variable stands for its unnamed class."""
        head = _words(self._host, on_host.head)
        defines_class = "{" in head and not TAGS.isdisjoint(head) and not on_host.is_enumeration
        if defines_class and self._host.tokens.cxx:
            if head != _words(self._device, on_device.head) or self._is_doubtful(on_host.head, on_host.names):
                self._own_classes |= on_device.names
        elif head[0] in ("typedef", "using") and not self._own_classes.isdisjoint(head):
            self._own_classes |= on_device.names

    def _is_ordinary_variable(self, on_host: Local, on_device: Local) -> bool:
        """As `T sum = T(0);` and `T twice = 2 * x;` are. Templates are full of them, and a question costs a compile."""
        if not on_device.may_hide_const or not on_host.initializer:
            return False
        if _value_words(self._host, on_host) != _value_words(self._device, on_device):
            return False
        if self._reads_variable(on_device):
            return True
        mine, theirs = type_words(self._host, on_host), type_words(self._device, on_device)
        is_retyped = mine != theirs or self._outside.may_differ(mine)
        return not is_retyped and not self._is_doubtful(on_host.initializer, own=mine if len(mine) == 1 else ())

    def _reads_variable(self, local: Local) -> bool:
        """Whether the device's initializer needs the value of a variable, so that it is no constant."""
        assert local.initializer
        words = _words(self._device, (local.initializer[0] - 1, local.initializer[1]))
        names = {word for before, word in pairwise(words) if before not in (".", "->", "::")}
        # `lanes.size()` may be a constant that comes from the variable's type alone.
        has_call_or_member = "." in words or "(" in words[1:]
        variables = self._variables - self._unsettled if has_call_or_member else self._variables
        return names.isdisjoint({"sizeof", "?", *TYPE_OPERATORS}) and not names.isdisjoint(variables)

    def _is_number(self, local: Local) -> bool:
        spelled = type_words(self._host, local)
        return local.is_enumeration or (bool(spelled) and BUILTIN_TYPES.issuperset(spelled))

    def _is_doubtful(self, stretch: Stretch, own: Collection[str] = ()) -> bool:
        words = [word for word in _words(self._host, stretch) if word not in own]
        if not self._trusts_names:
            return any(map(str.isidentifier, words))
        return not self._unsettled.isdisjoint(words) or self._outside.may_differ(words)

    def _has_generic_type(self, local: Local) -> bool:
        is_parameter = self._device.tokens.words[local.whole[1] + 1] in (":", ")") and not local.initializer
        return not is_parameter and not self._generic.isdisjoint(type_words(self._device, local))

    def _is_constructed_differently(self, local: Local) -> bool:
        head = _words(self._device, local.head)
        # With one expression it may well be a number, which the compiler will say.
        if self._has_generic_type(local) and len(expressions_of(self._device.tokens, local)) != 1:
            return True
        is_object = self._device.tokens.cxx and not local.is_enumeration and {"*", "&", "&&"}.isdisjoint(head)
        is_of_own_class = not self._own_classes.isdisjoint(head)
        return is_object and (is_of_own_class or may_construct_differently(self._host, self._device, head))

    def _constant(self, on_host: Local, on_device: Local) -> Iterator[Constant]:
        is_comparable = on_host.may_be_constant and not self._is_constructed_differently(on_device)
        if not is_comparable or not on_host.initializer or not on_device.initializer:
            yield Constant(on_host, on_device, None)
            return
        tokens = self._host.tokens
        own = on_host.names if on_host.is_enumeration else ()
        doubtful = [found for found in expressions_of(tokens, on_host) if self._is_doubtful(_value(tokens, found), own)]
        is_spelled_alike = _value_words(self._host, on_host) == _value_words(self._device, on_device)
        may_be_converted = self._may_be_converted(on_host, on_device)
        if is_spelled_alike and not doubtful and not may_be_converted:
            return
        has_lambda = bool(lambdas_in(tokens, *on_host.initializer))
        is_reference = bool(doubtful) and "&" in _words(self._host, on_host.head)[-3:]
        is_unknowable = has_lambda or is_reference or any(map(self._is_run_time_arithmetic, doubtful))
        yield Constant(
            on_host, on_device, None if is_unknowable else doubtful, may_be_converted, self._has_generic_type(on_device)
        )

    def _may_be_converted(self, on_host: Local, on_device: Local) -> bool:
        if len(expressions_of(self._host.tokens, on_host)) != 1 or not expressions_of(self._device.tokens, on_device):
            return False
        mine, theirs = type_words(self._host, on_host), type_words(self._device, on_device)
        return bool(mine) and (mine != theirs or not self._unsettled.isdisjoint(mine) or self._outside.may_differ(mine))

    def _is_run_time_arithmetic(self, expression: Stretch) -> bool:
        """Such as `rows * warp`. It spares a question to the compiler, and an argument is right in any case."""
        words = _words(self._host, expression)
        is_arithmetic = all(word in _ARITHMETIC or word.isidentifier() or word[0].isdigit() for word in words)
        has_call = any(word.isidentifier() and behind == "(" for word, behind in pairwise(words))
        return is_arithmetic and not has_call and "sizeof" not in words and not self._variables.isdisjoint(words)


def _bound_names(tokens: Tokens, item: Item) -> Iterator[str]:
    """`a` and `b` for `auto [a, b] = …`. They are among no declaration's names."""
    for index in range(item.body, item.last):
        if tokens.cxx and tokens.words[index] == "[" and tokens.words[index - 1] in ("auto", "const", "&"):
            yield from filter(str.isidentifier, tokens.words[index : tokens.partner[index]])


def _line(unit: Parsed, local: Local) -> Place:
    return unit.tokens.location(local.head[0])[:2]


def _words(unit: Parsed, stretch: Stretch) -> list[str]:
    return unit.tokens.words[stretch[0] : stretch[1] + 1]


def _value(tokens: Tokens, expression: Stretch) -> Stretch:
    """The body of a lambda runs when it is called, so only what it captures is part of its value."""
    first, last = expression
    return (first, tokens.partner[first]) if lambdas_in(tokens, first, last)[:1] == [expression] else expression


def _value_words(unit: Parsed, local: Local) -> list[str]:
    assert local.initializer
    return _words(unit, _value(unit.tokens, local.initializer))
