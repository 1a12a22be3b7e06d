"""A unit as a list of declarations."""

from collections.abc import Iterator, Sequence, Set
from weakref import WeakKeyDictionary

from omppd.openmp.directive import parse_directive
from omppd.syntax.bodies.statements import after_handlers
from omppd.syntax.declarators import (
    TAGS,
    after_angles,
    declared_names,
    find_name,
    is_attribute,
    step,
    tag_body,
)
from omppd.syntax.pieces import Piece
from omppd.syntax.tokens import Tokens, is_identifier

_TOKEN_FIELDS = ("first", "head", "start", "last", "name_at", "name_stop", "parameters", "body")


class Item:
    """One declaration, definition or pragma. The numbers are tokens, and -1 for a part that it lacks."""

    # The defaults stand here, since a large library has tens of thousands of items.
    name_at = -1
    name_stop = -1  # an operator's name has several tokens
    parameters = -1
    body = -1  # of a function
    name = ""
    declares: Set[str] = frozenset()
    specifiers: Set[str] = frozenset()  # every word before its name
    is_template = False  # itself, or by its class
    is_specialization = False  # `template <>`
    is_qualified = False  # as in `S::f`
    has_c_linkage = False  # by `extern "C"`
    members: Sequence["Item"] = ()
    moved_from: "Item | None" = None  # the same tokens in the same scope, in a text that was read earlier

    def __init__(self, first: int, head: int, last: int, scope: tuple[str, ...], owner: "Item | None") -> None:
        self.first = first  # the pragmas that apply to it come first
        self.head = head  # behind those pragmas
        self.start = head  # behind its template parameters and leading attributes too
        self.last = last
        self.scope = scope
        self.owner = owner  # its class

    def moved(self, distance: int, owner: "Item | None") -> "Item":
        """A copy for a text in which it stands so many tokens later."""
        moved = Item.__new__(Item)
        moved.__dict__ = fields = self.__dict__.copy()
        for name in _TOKEN_FIELDS:
            if fields.get(name, -1) >= 0:
                fields[name] += distance
        moved.owner, moved.moved_from = owner, self.moved_from or self
        if self.members:
            moved.members = [member.moved(distance, moved) for member in self.members]
        return moved

    @property
    def is_function(self) -> bool:
        return self.parameters >= 0 and "typedef" not in self.specifiers

    @property
    def is_inline(self) -> bool:
        return bool(self.owner or self.specifiers & {"inline", "__inline", "__inline__", "constexpr", "consteval"})

    @property
    def is_operator(self) -> bool:
        return self.name.startswith("operator") and not is_identifier(self.name)

    @property
    def head_stop(self) -> int:
        """A function's `{`, or else the declaration's `;`."""
        return self.body if self.body >= 0 else self.last


def with_members(items: Sequence[Item]) -> Iterator[Item]:
    for item in items:
        yield item
        if item.members:
            yield from with_members(item.members)


def outline(tokens: Tokens) -> list[Item]:
    return _items(tokens, 0, tokens.count, (), None)


def _items(
    tokens: Tokens, index: int, stop: int, scope: tuple[str, ...], owner: Item | None, has_c_linkage: bool = False
) -> list[Item]:
    words = tokens.words
    items: list[Item] = []
    while index < stop:
        head = index
        while words[head][:1] == "#" and (directive := parse_directive(words[head])) and directive.precedes_declaration:
            head += 1
        if words[head][:1] == "#" or head >= stop:
            items.append(Item(index, index, min(head, stop - 1), scope, owner))
        elif words[head] in (";", "}") or (owner and words[head] in ("public", "private", "protected")):
            index = tokens.past(head + 1, ":")
            continue
        elif (block := _scope_block(tokens, head)) >= 0:
            head = tokens.past(head, "export")
            inner_scope = (*scope, *_namespace(tokens, head, block))
            is_c = words[head + 1] == '"C"' if words[head] == "extern" else has_c_linkage
            items += _items(tokens, block + 1, tokens.partner[block], inner_scope, None, is_c)
            index = tokens.after(block)
            continue
        elif words[head] == "{" and any(item.is_function for item in items):
            _join_old_style_definition(tokens, items, head)
        else:
            begun = Item(index, head, stop - 1, scope, owner)
            begun.has_c_linkage = has_c_linkage
            items.append(_remembered_declaration(tokens, begun))
        index = items[-1].last + 1
    return items


def _scope_block(tokens: Tokens, index: int) -> int:
    """The `{` of a namespace, linkage block or `export` block that starts here, else -1."""
    words = tokens.words
    if tokens.cxx and words[index] == "export":
        return index + 1 if words[index + 1] == "{" else _scope_block(tokens, index + 1)
    if words[index] == "extern" and words[index + 1][:1] == '"' and words[index + 2] == "{":
        return index + 2
    if not tokens.cxx or words[tokens.past(index, "inline")] != "namespace":
        return -1
    end = next((found for found in tokens.level(index, tokens.count) if words[found] in ("{", ";")), index)
    return end if words[end] == "{" else -1


def _namespace(tokens: Tokens, head: int, block: int) -> list[str]:
    """What a block adds to the scope. An unnamed namespace adds an empty name."""
    if tokens.words[head] in ("extern", "{"):
        return []
    words = [tokens.words[index] for index in tokens.level(head, block)]
    return [word for word in words if is_identifier(word) and word not in ("inline", "namespace", "__attribute__")] or [
        ""
    ]


def _join_old_style_definition(tokens: Tokens, items: list[Item], body: int) -> None:
    """In `f(a, b) int a; int b; {`, the parameters' declarations were taken for items."""
    while not items[-1].is_function:
        items.pop()
    joined = items[-1] = items[-1].moved(0, items[-1].owner)
    joined.body, joined.last, joined.moved_from = body, tokens.partner[body], None


# What has been read in each piece, by where it starts and what surrounds it.
_read: WeakKeyDictionary[Piece, dict[object, Item]] = WeakKeyDictionary()


def _remembered_declaration(tokens: Tokens, begun: Item) -> Item:
    """One that lies inside a piece reads the same in every text that has the piece."""
    first, piece = tokens.piece_at(begun.first)
    in_template = begun.owner and begun.owner.is_template
    key = (begun.first - first, begun.scope, in_template, begun.has_c_linkage, tokens.cxx)
    read = _read.setdefault(piece, {})
    if known := read.get(key):
        if (known.first, known.owner) != (begun.first, begun.owner):
            known = read[key] = known.moved(begun.first - known.first, begun.owner)
        return known
    item = _declaration(tokens, begun)
    # The token behind it may have shown where it ends.
    if item.last + 1 < first + len(piece.words):
        read[key] = item
    return item


def _declaration(tokens: Tokens, item: Item) -> Item:
    """Fill in an item of which only the start is known. Until then, its `last` is the last of its scope."""
    words, stop = tokens.words, item.last + 1
    item.is_template = bool(item.owner and item.owner.is_template)
    while True:
        if words[item.start] == "template" and words[item.start + 1] == "<":
            item.is_specialization = words[item.start + 2] == ">"
            item.start, item.is_template = after_angles(tokens, item.start + 1), True
        elif item.start > item.head and _is_constraint(tokens, item.start):
            item.start = _after_constraint(tokens, item.start)
        elif words[item.start] == "extern" and words[item.start + 1][:1] == '"':
            item.has_c_linkage = words[item.start + 1] == '"C"'
            item.start += 2
        elif tokens.cxx and words[item.start] == "export":
            item.start += 1
        elif words[item.start] == "__extension__" or is_attribute(tokens, item.start):
            item.start = tokens.after(item.start)
        else:
            break
    item.body, item.last = _extent(tokens, item.start, stop)
    end = item.head_stop
    if tokens.cxx and words[item.start] in ("module", "import") and "(" not in words[item.start : end]:
        return item
    if words[item.start] not in ("_Static_assert", "static_assert", "using", "namespace"):
        item.name_at, item.parameters = find_name(tokens, item.start, end)
    if item.name_at >= 0:
        item.name_stop = _name_stop(tokens, item)
        first, *rest = words[item.name_at : item.name_stop]
        # The space keeps `operator int` from being an identifier.
        item.name = first + (" " if rest and is_identifier(rest[0]) else "") + "".join(rest)
    before_name = list(tokens.level(item.head, item.name_at if item.name_at >= 0 else end))
    item.specifiers = {words[index] for index in before_name}
    before = item.name_at - 2 if words[item.name_at - 1] == "~" else item.name_at - 1
    item.is_qualified = item.name_at >= 0 and words[before] == "::"
    if item.body >= 0:
        item.declares = {item.name}
    elif words[item.start] not in ("_Static_assert", "static_assert"):
        item.declares = declared_names(tokens, item.start, end)
        _add_members(tokens, item, [index for index in before_name if index >= item.start])
    return item


def _name_stop(tokens: Tokens, item: Item) -> int:
    if tokens.words[item.name_at] != "operator" or item.parameters < 0:
        return item.name_at + 1
    if is_identifier(tokens.words[item.name_at + 1]):
        return item.parameters
    # A specialisation has template arguments behind it, as in `operator< <int>`.
    return next((at for at in range(item.name_at + 2, item.parameters) if tokens.words[at] == "<"), item.parameters)


def _is_constraint(tokens: Tokens, index: int) -> bool:
    return tokens.cxx and tokens.words[index] == "requires"


# requires-clause := "requires" primary (("&&" | "||") primary)*
def _after_constraint(tokens: Tokens, index: int) -> int:
    words = tokens.words
    while index < tokens.count:
        index += 1
        if words[index] == "requires":
            index = tokens.after(tokens.after(index + 1) if words[index + 1] == "(" else index + 1)
        else:
            index = step(tokens, tokens.past(index, "::"))
            while words[index] == "::":
                index = step(tokens, tokens.past(index + 1, "template"))
        if words[index] not in ("&&", "|", "and", "or"):
            break
        index = tokens.past(index, "|")  # `||` is two tokens
    return index


def _extent(tokens: Tokens, index: int, stop: int) -> tuple[int, int]:
    """Where a function's body starts, or -1; and the declaration's last token."""
    words = tokens.words
    has_parameters = has_initializer = in_member_initializers = False
    while index < stop and words[index] != ";":
        word = words[index]
        if word in TAGS and (body := tag_body(tokens, index, stop)[1]) >= 0 and not has_parameters:
            index = body
        elif word == "operator" and tokens.cxx:
            index += 1
        elif _is_constraint(tokens, index) and has_parameters and not has_initializer:
            index = _after_constraint(tokens, index)
            continue
        elif word == "(":
            has_parameters = True
        elif word == "=":
            has_initializer = True
        elif word in (":", "try") and tokens.cxx and has_parameters and not has_initializer:
            in_member_initializers = in_member_initializers or word == ":"
        elif word == "{" and has_parameters and not has_initializer:
            initializes_member = in_member_initializers and (is_identifier(words[index - 1]) or words[index - 1] == ">")
            if not initializes_member:
                return index, min(after_handlers(tokens, tokens.after(index)), stop) - 1
        index = tokens.after(index) if has_initializer else step(tokens, index)
    return -1, min(index, stop - 1)


def _add_members(tokens: Tokens, item: Item, before_name: list[int]) -> None:
    tag = next((index for index in before_name if tokens.words[index] in TAGS), -1)
    if tokens.cxx and tag >= 0 and tokens.words[tag] != "enum":
        name, body = tag_body(tokens, tag, item.last)
        if body >= 0:
            # `struct Outer::Inner { … }` stands outside `Outer`.
            outer = [tokens.words[at - 1] for at in tokens.level(tag, name) if tokens.words[at] == "::"]
            scope = (*item.scope, *filter(is_identifier, outer), tokens.words[name] if name >= 0 else "")
            item.members = _items(tokens, body + 1, tokens.partner[body], scope, item)
