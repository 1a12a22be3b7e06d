"""Giving the constants that a function computes before a kernel the host's values, in a device's text.

A compiler puts a constant's value into the kernel, where it would pass a variable's. So the device's text gets:

    const int pitch = 128;     ->   const int pitch = 16;            the host's initializer, if its names mean the same
    const int n = lanes();     ->   const int n = ((int) 16);        else the value that the host's compiler works out
    const Dim d = block;       ->   const Dim d = BYTES_AS_A_DIM;    which may be a small object
    const int m = k * warp;    ->   const int m = (asm(""), k * warp);

The last is no constant, so the kernel takes the variable as an argument, which the host fills in.
"""

from collections.abc import Mapping
from typing import NamedTuple

from omppd.kernels.constants.conversions import NOT_CONSTANT, kept_exact, type_words
from omppd.kernels.constants.declarations import Local, Stretch, expressions_of, nested_bodies
from omppd.kernels.constants.doubts import Constant
from omppd.kernels.cutting import marker_call, marker_declaration
from omppd.support.diagnostics import Diagnostic, Note, Rejected
from omppd.support.text import Edit
from omppd.syntax.declarators import BUILTIN_TYPES
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed


class Rewrite(NamedTuple):
    edits: list[Edit]
    host_edits: list[Edit]  # that make the host's compiler take for a constant just what the device's does
    passed: list[Diagnostic]  # for each constant that became an argument: what to say if the device's pass needs more
    unset: list[Diagnostic]  # for each such static that a lambda names, and so would find zero on the device


def with_host_values(
    host: Parsed,
    device: Parsed,
    constants: list[Constant],
    values: Mapping[Stretch, str],
    types: Mapping[Stretch, str],
    label: str,
) -> Rewrite:
    """`values` spell the host's value of each doubtful expression that has one, and `types` the arithmetic type to
    which the host converts an expression, where the device's may be another.
    """
    rewrite = Rewrite([], [], [], [])
    for on_host, on_device, doubtful, *_ in constants:
        if on_device.initializer and doubtful is not None and values.keys() >= set(doubtful):
            spelled = {expression: values[expression] for expression in doubtful}
            for first, last in types.keys() & expressions_of(host.tokens, on_host):
                value = spelled.get((first, last)) or host.tokens.joined(range(first, last + 1))
                spelled[first, last] = kept_exact(value, on_device.name, types[first, last])
                rewrite.passed.append(_not_passed(device.tokens, on_device, label))
            initializer = _initializer(host.tokens, on_host, spelled)
            rewrite.edits.extend(_with_initializer(device.tokens, on_device, initializer))
            is_number = doubtful == [on_host.initializer] and BUILTIN_TYPES.issuperset(type_words(host, on_host))
            if is_number and not on_host.is_enumeration and _is_plain(host.tokens, on_host):
                # A compiler may know a value that is no constant to C++. The host's lambda alone would capture it.
                literal = _initializer(host.tokens, on_host, {each: values[each] for each in doubtful})
                rewrite.host_edits.extend(_with_initializer(host.tokens, on_host, literal))
        elif on_device.is_enumeration:
            raise Rejected(_not_passed(device.tokens, on_device, label))
        else:
            rewrite.edits.extend(_as_argument(device.tokens, on_device))
            # Host code may rely on a static variable's lifetime, or on a `constexpr` one's being a constant.
            if on_host.may_be_constant and _is_plain(host.tokens, on_host):
                rewrite.host_edits.extend(_as_argument(host.tokens, on_host))
            rewrite.passed.append(_not_passed(device.tokens, on_device, label))
            if _is_static_in_lambda(device, on_device):
                rewrite.unset.append(rewrite.passed[-1])
    return rewrite


def _is_plain(tokens: Tokens, local: Local) -> bool:
    return {"static", "constexpr"}.isdisjoint(tokens.mentions(*local.head))


def _with_initializer(tokens: Tokens, local: Local, initializer: str) -> list[Edit]:
    assert local.initializer
    first, last = local.initializer
    if tokens.words[first - 1] == "=":
        first -= 1
    return [tokens.quietly_before(first, initializer), tokens.blank(first, last)]


def _is_static_in_lambda(unit: Parsed, local: Local) -> bool:
    """A lambda or a local class does not capture a static variable, so no argument can reach it."""
    tokens, item = unit.tokens, unit.item_at(local.head[0])
    if not item or not tokens.cxx or "static" not in tokens.mentions(*local.head):
        return False
    return any(local.name in tokens.mentions(*body) for _, body in nested_bodies(tokens, local.whole[1], item.last))


def marked(unit: Parsed, body: int, marker: str) -> list[Edit]:
    """The body may be evaluated at compile time, where no marker can be called."""
    item = unit.item_at(body)
    assert item
    call = f"if (!__builtin_is_constant_evaluated()) {marker_call(marker)}"
    return [*marker_declaration(unit.tokens, item, marker), unit.tokens.declare_behind(body, call)]


def _initializer(tokens: Tokens, local: Local, values: Mapping[Stretch, str]) -> str:
    """With its `=`, on one line."""
    assert local.initializer
    position, last = local.initializer
    pieces = ["=" if tokens.words[position - 1] == "=" else ""]
    for (first, end), value in values.items():
        pieces += [tokens.joined(range(position, first)), value]
        position = end + 1
    return " ".join([*pieces, tokens.joined(range(position, last + 1))])


def _as_argument(tokens: Tokens, local: Local) -> list[Edit]:
    """One expression that is no constant keeps the compiler from using any part of the variable as one."""
    expressions = expressions_of(tokens, local)
    if not expressions:
        specifiers = tokens.level(local.declaration.first, local.declaration.parts[0].name)
        return [tokens.replace(index, "") for index in specifiers if tokens.words[index] in ("const", "constexpr")]
    first, last = expressions[0]
    edits = [tokens.quietly_before(first, NOT_CONSTANT), tokens.behind(last, ")")]
    for index in tokens.level(local.declaration.first, local.declaration.parts[0].name):
        if tokens.words[index] == "constexpr":
            has_const = "const" in tokens.words[local.declaration.first : local.declaration.parts[0].name]
            edits.append(tokens.replace(index, "" if has_const else "const"))
        elif tokens.words[index] == "static" and not tokens.cxx:
            edits.append(tokens.replace(index, ""))
    return edits


def _not_passed(tokens: Tokens, local: Local, label: str) -> Diagnostic:
    text = (
        f"'{local.name}' may differ by target, and the pass for {label} cannot be given the host's value as a constant"
    )
    notes = (
        Note("what a function computes before a kernel has the host's value in the kernel"),
        Note("for each target's own value, declare it inside the kernel or outside the function"),
        Note("for the host's, make it a variable, and use it where no constant is required"),
    )
    return Diagnostic("unsupported", text, tokens.location(local.head[0]), notes, names=tuple(local.names))
