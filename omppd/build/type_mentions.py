"""The names from which the types on a line of a device's text may come. abi/flow/mentions.py says why they are wanted.

The search starts from the words of the line. It goes on through aliases, macros and the declarations of names, in
whatever scope, so that it may find too many names but never too few.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, groupby, pairwise, product
from typing import NamedTuple

from omppd.abi.flow.mentions import Mention, Reach, Role
from omppd.kernels.constants.differences import differences
from omppd.kernels.index import counterpart, index_of
from omppd.regions.source import Sources
from omppd.support.diagnostics import Place
from omppd.syntax.bodies.locals import local_declarations, locals_named
from omppd.syntax.declarators import BUILTIN_TYPES, TAGS
from omppd.syntax.outline import Item
from omppd.syntax.type_spellings import (
    Words,
    arguments_of,
    has_type_operator,
    inner_bounds,
    is_one_name,
    names_in,
    pointer_types,
    row_bounds,
    template_arguments,
    words_of,
)
from omppd.syntax.unit import Parsed
from omppd.unit.causes import differing_macros
from omppd.unit.passes import PassText

_ALIASES = frozenset({"typedef", "using"})
_DEDUCED = frozenset({"auto", "__auto_type"})
_ENDS = (";", "{", "}")


class _Piece(NamedTuple):
    """A statement or a declaration."""

    words: Words
    written: Words  # its lines as the source has them, with macros
    function: Item | None  # whose locals it may name
    is_type: bool = False  # an alias, or a struct that the host's text lacks


class _Lead(NamedTuple):
    """A name whose declarations are to be read. A library may have thousands of one name, such as `type`."""

    name: str
    function: Item | None  # in which to look, or else outside all
    follows_values: bool


class TypeMentions:
    def __init__(self, sources: Sources, host: PassText, device: PassText, is_described: Callable[[str], bool]) -> None:
        """`is_described` tells whether the compilers have given a type of this name for both passes."""
        self._sources = sources
        self._passes = (host, device)
        self._is_described = is_described
        self._statement = cache(self._find_statement)
        self._pieces = cache(self._find_pieces)
        self._types_outside = cache(lambda name: [each for each in self._pieces(name, None, False) if each.is_type])
        self._by_macros = cache(self._find_by_macros)
        self._follow = cache(self._read_declarations)
        self._replacements = cache(self._find_replacements)
        self._compared = cache(self._compare)
        self._found: dict[tuple[Place, Reach], list[Mention]] = {}

    @property
    def _host(self) -> Parsed:
        return self._passes[0].lowered

    @property
    def _device(self) -> Parsed:
        return self._passes[1].lowered

    def may_differ(self) -> bool:
        mine, theirs = (text.elided.macros for text in self._passes)
        has_macro = any(mine[name].definition != theirs[name].definition for name in mine.keys() & theirs.keys())
        if has_macro and not self._differ_in_plain_numbers():
            return True
        return differences(self._host, self._device).may_differ(self._device.alias_names | self._device.class_names)

    def _differ_in_plain_numbers(self) -> bool:
        """Whether the texts differ in nothing else. In C, the only numbers that `at` finds are the bounds of rows."""
        mine, theirs = self._host.tokens.words, self._device.tokens.words
        if self._device.dialect.cxx or len(mine) != len(theirs):
            return False
        if not all(one == other or (one[0] + other[0]).isdigit() for one, other in zip(mine, theirs, strict=True)):
            return False
        statements = (tuple(words) for _, words in groupby(theirs, ";".__eq__))
        return not any(row_bounds(words) or inner_bounds(words) for words in statements if "[" in words)

    def at(self, place: Place, reach: Reach) -> list[Mention]:
        if (place, reach) not in self._found:
            statement = self._statement(place)
            self._found[place, reach] = list(dict.fromkeys(self._search(statement, reach))) if statement else []
        return self._found[place, reach]

    def conversions_at(self, place: Place) -> list[Mention]:
        statement = self._statement(place)
        if not statement:
            return []
        words = statement.words
        # `(colour)code`, `static_cast<colour>(code)`, `colour(code)` and `colour{code}`.
        names = tuple(word for word, after in pairwise(words) if after in (")", ">", "(", "{"))
        return list(self._behind(statement, names, through_values=False))

    def _search(self, statement: _Piece, reach: Reach) -> Iterator[Mention]:
        if reach is Reach.EVERYTHING:
            yield from self._behind(statement, statement.words, through_values=True)
            return
        if reach is Reach.POINTERS:
            yield from self._in_pointer_types(statement, set())
            return
        yield from self._arguments_that_differ(statement, statement.words)
        for _, arguments, _ in template_arguments(statement.words):
            for mention in self._behind(statement, arguments, through_values=False):
                yield mention._replace(type_=" ".join(arguments), is_argument=True)
        for name in names_in(statement.words):
            for declaration in self._declarations(name, statement.function):
                yield from self._bounds(declaration, inner_bounds, Role.INNER_BOUND)
                if not declaration.is_type:
                    for mention in self._in_pointer_types(declaration, set()):
                        for each in (mention, *self._redeclared(name, mention.name, statement.function)):
                            yield each._replace(operand="", type_=f"{name} {mention.type_}")

    def _bounds(self, piece: _Piece, bounds: Callable[[Words], Words], role: Role) -> Iterator[Mention]:
        constants = [name for name in names_in(bounds(piece.words)) if self._is_per_target(name, piece.function)]
        for name in [*constants, *differing_macros(names_in(bounds(piece.written)), *self._passes)]:
            yield Mention(name, name, name, role)

    def _in_pointer_types(self, piece: _Piece, seen: set[str], followed: set[_Lead] | None = None) -> Iterator[Mention]:
        """An alias may hold the `*`, as in `(pointer)pool`. What lies behind one alias is `followed` only once."""
        yield from self._bounds(piece, row_bounds, Role.BOUND)
        for type_, operand in pointer_types(piece.words):
            for mention in self._behind(piece, type_, through_values=False, followed=followed):
                yield mention._replace(operand=operand, type_=" ".join(type_))
        for name in set(names_in(piece.words)) - seen:
            seen.add(name)
            aliases = [each for each in self._types(name, piece.function) if not _ALIASES.isdisjoint(each.words)]
            if not aliases:
                continue
            operand = _operand_behind(name, piece.words)
            own = set() if followed is None or self._replacements(name, piece.function)[0] else followed
            for mention in dict.fromkeys(
                each for alias in aliases for each in self._in_pointer_types(alias, seen, own)
            ):
                for each in (mention, *self._redeclared(name, mention.name, piece.function)):
                    yield each._replace(operand=operand, type_=name)

    def _behind(
        self, piece: _Piece, words: Words, through_values: bool, followed: set[_Lead] | None = None
    ) -> Iterator[Mention]:
        """These words of a piece, and all that they lead to. The type of a variable counts only through values."""
        followed = set() if followed is None else followed
        found = list(self._read(piece, words, "", through_values, through_values))
        mentions: dict[Mention, None] = {}
        for each in found:
            if isinstance(each, Mention):
                mentions[each] = None
            elif each not in followed:
                followed.add(each)
                found += self._follow(each, through_values)
        return iter(mentions)

    def _read_declarations(self, lead: _Lead, through_values: bool) -> list[Mention | _Lead]:
        name, function, follows_values = lead
        pieces = (each for each in self._pieces(name, function, False) if follows_values or each.is_type)
        found = (self._read(piece, piece.words, name, follows_values, through_values) for piece in pieces)
        return list(dict.fromkeys(chain.from_iterable(found)))

    def _read(
        self, piece: _Piece, words: Words, declared: str, follows_values: bool, through_values: bool
    ) -> Iterator[Mention | _Lead]:
        follows_values = follows_values or has_type_operator(words)
        yield from self._arguments_that_differ(piece, words)
        generic = _DEDUCED | self._template_parameters(piece.function)
        for name in names_in(words):
            yield Mention(name, name, name, Role.GENERIC if name in generic else Role.TYPE)
            yield from self._redeclared(declared, name, piece.function)
            yield from self._macros_for(name, piece, through_values)
            if not self._is_settled(name):
                scopes = [piece.function] if piece.function and self._pieces(name, piece.function, False) else []
                yield from (_Lead(name, scope, follows_values) for scope in (*scopes, None))

    def _is_settled(self, name: str) -> bool:
        """Whether it is a plain alias that both compilers have described, so that its words need no reading."""
        items = [index_of(unit).by_name.get(name, []) for unit in (self._host, self._device)]
        is_plain = all(len(each) == 1 and not each[0].owner and not each[0].is_template for each in items)
        return is_plain and items[0][0].scope == items[1][0].scope and self._is_described(name)

    # What differs

    def _redeclared(self, name: str, word: str, function: Item | None) -> Iterator[Mention]:
        """If this word of a name's declaration is the device's alone, each that the host has in its place."""
        if name:
            on_device, on_host = self._replacements(name, function)
            if word in on_device:
                yield from (Mention(name, other, word) for other in on_host)

    def _find_replacements(self, name: str, function: Item | None) -> tuple[set[str], list[str]]:
        """The names that only the device has in a name's declarations, and those that only the host has."""
        hosts_function = counterpart(function, self._device, self._host) if function else None
        scopes = ((self._host, hosts_function), (self._device, function))
        # Many functions declare no such name, and can share one answer.
        mine, theirs = (each if each and any(_declaring(unit, name, each, False)) else None for unit, each in scopes)
        return self._compared(name, mine, theirs)

    def _compare(self, name: str, hosts_function: Item | None, function: Item | None) -> tuple[set[str], list[str]]:
        mine = _names_in_declarations(self._host, name, hosts_function)
        theirs = _names_in_declarations(self._device, name, function)
        return theirs.keys() - mine.keys(), [other for other in mine if other not in theirs]

    def _macros_for(self, word: str, piece: _Piece, is_for_values: bool) -> Iterator[Mention]:
        """The macros that may have put this word in the piece, with what the host has in its place."""
        pointees = {name for type_, _ in pointer_types(piece.written) for name in names_in(type_)}
        # In `NUMBER sum = *(float *)p` the pointer's `float` is not the macro's.
        is_in_source = word in pointees and not differing_macros(sorted(pointees), *self._passes)
        if is_for_values or not is_in_source:
            yield from (mention for mention in self._by_macros(piece) if mention.on_device == word)

    def _find_by_macros(self, piece: _Piece) -> list[Mention]:
        found, expanded = [], set(names_in(piece.words))
        for macro in differing_macros(names_in(piece.written), *self._passes):
            offered = _names_in_macros(piece.written, self._passes[1])
            mine, theirs = (_names_in_macros([macro], text) for text in self._passes)
            pairs = list(product(mine - theirs, theirs - mine))
            on_host, on_device = (_definition(macro, text) for text in self._passes)
            if on_device.startswith("("):
                # It may pick one of its arguments, as `PER(double, float)` does.
                texts = [piece.written, *(words_of(_definition(name, self._passes[1])) for name in offered)]
                for arguments in (each for words in texts for each in arguments_of(macro, words)):
                    names = {name for argument in arguments for name in names_in(argument) if is_one_name(argument)}
                    pairs += product(names - expanded, names & expanded)
            elif on_device := on_device.strip():
                # It may be pasted into a name, as 32 is in `int32_t`.
                pasted = (name for name in expanded - offered if on_device in name)
                pairs += [(name.replace(on_device, on_host.strip()), name) for name in pasted]
            found += [Mention(macro, *pair) for pair in sorted(pairs)]
        return found

    def _arguments_that_differ(self, piece: _Piece, words: Words) -> Iterator[Mention]:
        written = {name: arguments for name, arguments, _ in template_arguments(piece.written)}
        for template, arguments, has_member in template_arguments(words):
            # A macro may hide the whole template.
            macros = differing_macros(names_in(written.get(template, piece.written)), *self._passes)
            names = [name for name in names_in(arguments) if self._is_per_target(name, piece.function)]
            is_alias = template in self._device.alias_names or template.endswith("_t")
            if (has_member or is_alias) and not self._template_parameters(piece.function).isdisjoint(arguments):
                yield Mention(template, template, template, Role.DEPENDENT)
            for name in [*names, *macros]:
                if has_member or is_alias:
                    yield Mention(name, name, name, Role.CHOICE)
                elif name not in self._device.alias_names | self._device.class_names and not self._is_type_macro(name):
                    yield Mention(name, name, name, Role.ARGUMENT)

    def _template_parameters(self, item: Item | None) -> set[str]:
        words, found = self._device.tokens.words, set()
        while item:
            found |= {words[index] for index in range(item.head, item.start) if words[index + 1] in (",", ">", "=")}
            item = item.owner
        return found

    def _is_type_macro(self, name: str) -> bool:
        words = _names_in_macros([name], self._passes[1])
        return any(word.split()[0] in BUILTIN_TYPES or word in self._device.alias_names for word in words)

    def _is_per_target(self, name: str, function: Item | None) -> bool:
        """Or made from something that is, even by a declaration that only the device has."""
        pending, seen = [name], {name}
        while pending:
            name = pending.pop()
            is_shared = name in index_of(self._host).by_name
            if is_shared and differences(self._host, self._device).may_differ([name]):
                return True
            devices_own = [] if is_shared else self._declarations(name, function, with_values=True)
            for found in devices_own:
                if differing_macros(names_in(found.written), *self._passes):
                    return True
                pending += set(names_in(found.words)) - seen
                seen.update(pending)
        return False

    # The text

    def _find_statement(self, place: Place) -> _Piece | None:
        """The whole of each statement that has a part on the line. None in a system header."""
        tokens = self._device.tokens
        # What omppd has added to a user's line counts as a system header's.
        written = (index for index in tokens.on_line(*place) if not tokens.is_in_system_header(index))
        indexes = [index for index in written if tokens.words[index][0] != "#"]
        if not indexes:
            return None
        first, last = indexes[0], indexes[-1]
        while first > 0 and tokens.words[first - 1] not in _ENDS and tokens.words[first - 1][0] != "#":
            first -= 1
        while last + 1 < tokens.count and tokens.words[last] not in _ENDS:
            last += 1
        return self._piece(first, last, self._device.item_at(indexes[-1]))

    def _piece(self, first: int, last: int, function: Item | None, is_type: bool = False) -> _Piece:
        tokens = self._device.tokens
        start, end = tokens.location(first), tokens.location(last)
        source = self._sources.get(start.file)
        stop = end.line if end.file == start.file else start.line
        lines = source.lines[source.index_of(start.line) : source.index_of(stop) + 1]
        written = words_of("".join(line.text for line in lines if not line.text.lstrip().startswith("#")))
        return _Piece(tuple(tokens.words[first : last + 1]), written, function, is_type)

    def _declarations(self, name: str, function: Item | None, with_values: bool = False) -> list[_Piece]:
        own = self._pieces(name, function, with_values) if function else []
        return own + self._pieces(name, None, with_values)

    def _types(self, name: str, function: Item | None) -> list[_Piece]:
        own = self._pieces(name, function, False) if function else []
        return [each for each in own if each.is_type] + self._types_outside(name)

    def _find_pieces(self, name: str, function: Item | None, with_values: bool) -> list[_Piece]:
        """A name's declarations in one function, or else outside all."""
        found = []
        for first, last, item in _declaring(self._device, name, function, with_values):
            words = self._device.tokens.words[first : last + 1]
            is_alias = not _ALIASES.isdisjoint(words[:1] + list(item.specifiers if item is not function else ()))
            is_struct = "{" in words and not TAGS.isdisjoint(words[: words.index("{")])
            # The compilers compare a struct that both passes have.
            if not (is_struct and name in index_of(self._host).by_name):
                is_type = is_alias or (is_struct and name in self._device.class_names)
                found.append(self._piece(first, last, item, is_type))
        return found


def _declaring(unit: Parsed, name: str, function: Item | None, with_values: bool) -> Iterator[tuple[int, int, Item]]:
    """The first and last token of each declaration of a name in one function, or else outside all; and its item.

    An initializer or a body is left out, unless it gives the type or `with_values` asks for it.
    """
    words = unit.tokens.words

    def end_of(first: int, head_end: int, last: int) -> int:
        needs_all = with_values or not (_DEDUCED | _ALIASES).isdisjoint(words[first:head_end])
        return last if needs_all else head_end

    holders = [function] if function else _structs_by_member(unit).get(name, [])
    for holder in holders:
        for local in locals_named(unit.tokens, holder, name):
            own = next((part for part in local.parts if words[part.name] == name), None)
            if own:
                head_end = own.initializer if own.initializer >= 0 else own.last
                yield local.first, end_of(local.first, head_end, own.last), holder
            else:
                yield local.first, local.stop, holder
    if function:
        return
    for item in index_of(unit).by_name.get(name, ()):
        equals = next((index for index in unit.tokens.level(item.start, item.last) if words[index] == "="), item.last)
        yield item.start, end_of(item.start, item.body if item.body >= 0 else equals, item.last), item


@lru_cache(maxsize=8)
def _structs_by_member(unit: Parsed) -> dict[str, list[Item]]:
    """For the members that are no items of the outline, as in C."""
    found = defaultdict(list)
    for item in unit.all_items:
        if not item.is_function and not item.members and "{" in unit.tokens.words[item.start : item.last]:
            for name in {name for member in local_declarations(unit.tokens, item) for name in member.names}:
                found[name].append(item)
    return found


def _names_in_declarations(unit: Parsed, name: str, function: Item | None) -> dict[str, None]:
    """Each name once, in the order of the text."""
    scopes = dict.fromkeys([function, None])
    stretches = (found for scope in scopes for found in _declaring(unit, name, scope, with_values=False))
    return {word: None for first, last, _ in stretches for word in names_in(unit.tokens.words[first : last + 1])}


def _definition(macro: str, text: PassText) -> str:
    """It starts with a parenthesis only if the macro has parameters."""
    found = text.elided.macros.get(macro)
    return found.definition.rstrip() if found else ""


def _names_in_macros(words: Sequence[str], text: PassText) -> set[str]:
    """These names, and those in all that they may expand to in one pass."""
    found = set(names_in(words))
    pending = list(found)
    while pending:
        if macro := text.elided.macros.get(pending.pop()):
            new = set(names_in(words_of(macro.definition))) - found
            found |= new
            pending += new
    return found


def _operand_behind(alias: str, words: Words) -> str:
    """`pool` for `(pointer)pool` and for `static_cast<pointer>(pool)`."""
    rest = [word for word in words[words.index(alias) + 1 :][:6] if word != "("]
    return rest[1] if len(rest) > 1 and rest[0] in (")", ">") and rest[1].isidentifier() else ""
