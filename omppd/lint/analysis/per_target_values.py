"""The macros and constants whose values differ by target, and the tokens of each pass that come from them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from omppd.kernels.index import index_of
from omppd.regions.source import Sources
from omppd.syntax import lexer
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS
from omppd.unit.causes import differing_macros
from omppd.unit.constants import constant_values, may_be_hidden
from omppd.unit.passes import PassText


class Appearance(NamedTuple):
    """A value in one pass."""

    value: str
    tokens: set[int]  # a directive counts as a whole
    words: set[str]  # by which it shows inside a directive


class PerTargetValue(NamedTuple):
    name: str
    on_host: Appearance
    on_device: Appearance


def per_target_values(host: PassText, device: PassText, sources: Sources) -> list[PerTargetValue]:
    """Those that both passes use. Macros come first, since a constant may take its value from one."""
    values = [*_macros(host, device, sources), *_constants(host, device)]
    return [value for value in values if value.on_host.tokens and value.on_device.tokens]


def _constants(host: PassText, device: PassText) -> Iterator[PerTargetValue]:
    for name, items in index_of(host.written).by_name.items():
        may_be_constant = any(item.body < 0 and item.specifiers & {"const", "constexpr", "enum"} for item in items)
        if may_be_constant and (values := constant_values(host.written, device.written, name)):
            on_host, on_device = values
            yield PerTargetValue(name, _uses(host, name, on_host), _uses(device, name, on_device))


def _uses(text: PassText, constant: str, value: str) -> Appearance:
    tokens, uses = text.tokens, set()
    in_directives = [index for index in tokens.pragmas if constant in tokens.mentions(index, index)]
    for index in (*tokens.places(constant), *in_directives):
        item = text.written.item_at(index)
        is_use = item and constant not in item.declares and tokens.words[index - 1] not in (".", "->")
        if is_use and not may_be_hidden(text.written, index, constant):
            uses.add(index)
    return Appearance(value, uses, {constant})


def _macros(host: PassText, device: PassText, sources: Sources) -> Iterator[PerTargetValue]:
    theirs = device.elided.macros
    names = [
        name
        for name, macro in host.elided.macros.items()
        if name in theirs
        and macro.definition.split() != theirs[name].definition.split()
        and not _is_type(macro.definition)
    ]
    on_device = _expansions(device, host, names, sources)
    on_host = _expansions(host, device, [name for name in names if on_device[name].tokens], sources)
    return (PerTargetValue(name, on_host[name], on_device[name]) for name in on_host)


def _is_type(definition: str) -> bool:
    """A type that differs is the layout check's business."""
    names = lexer.names_in(definition)
    return bool(names) and names[0] in BUILTIN_TYPES | SPECIFIERS


def _expansions(text: PassText, other: PassText, macros: Iterable[str], sources: Sources) -> dict[str, Appearance]:
    """The preprocessor does not say which tokens come from a macro. So a token counts if the macro's value has it,
    and if its source line leads to the macro and does not spell the token itself.
    """
    found = {
        name: Appearance(text.elided.macros[name].definition.strip(), set(), _words_of(text, name)) for name in macros
    }
    any_value = {word for appearance in found.values() for word in appearance.words}
    by_line = defaultdict(list)
    for index in (*(index for word in any_value for index in text.tokens.places(word)), *text.tokens.pragmas):
        if _has_any(text.tokens.words[index], any_value):
            by_line[text.tokens.location(index)[:2]].append(index)
    for (file, line), candidates in by_line.items():
        written = lexer.words(sources.get(file).line_at(line))
        reached = [found[name] for name in differing_macros(written, text, other) if name in found]
        if not reached:
            continue
        expanded = _not_written_out(text, candidates, written)
        for appearance in reached:
            appearance.tokens.update(at for at in expanded if _has_any(text.tokens.words[at], appearance.words))
    return found


def _words_of(text: PassText, macro: str) -> set[str]:
    """The names and numbers that a macro can expand to."""
    found, pending = {macro}, [macro]
    while pending:
        if known := text.elided.macros.get(pending.pop()):
            parameters, body = "", known.definition
            if body.startswith("("):
                parameters, _, body = body.partition(")")
            new = _operands(body) - _operands(parameters) - found
            found |= new
            pending += new
    return found


def _operands(code: str) -> set[str]:
    return {token[0] for token in lexer.tokens_of(code) if token.lastgroup in ("name", "number")}


def _has_any(token: str, words: set[str]) -> bool:
    return token in words or (token[:1] == "#" and not words.isdisjoint(_operands(token)))


def _not_written_out(text: PassText, candidates: list[int], written: list[str]) -> list[int]:
    """Of some tokens on one line, those that the source does not spell there, going by the words on both sides."""
    words = text.tokens.words
    # The source's line does not show what stands before and behind it.
    spelled = Counter(zip(["", *written], written, [*written[1:], ""], strict=False))
    alike = defaultdict(list)
    for index in candidates:
        alike[words[index - 1], words[index], words[index + 1]].append(index)
    found = []
    for (before, word, behind), indexes in alike.items():
        sides = {(before, behind), ("", behind), (before, ""), ("", "")}
        if len(indexes) > sum(spelled[left, word, right] for left, right in sides):
            found += indexes
    return found
