"""The edits by which functions get other names and more declarations."""

from collections.abc import Iterable

from omppd.support.text import Edit, c_string
from omppd.syntax.heads import CONSTANT_WORDS, INLINE_WORDS, Copy, Head, qualifier_start
from omppd.syntax.outline import Item
from omppd.syntax.signatures import is_member, scope_of
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.families import Family, Variant, name_stop
from omppd.variants.mentions import FamilyMention
from omppd.variants.overloads import Overload, declarations_of, is_sequel

UNUSED = "__attribute__((unused))"
_EXPORTING_ATTRIBUTES = frozenset({"visibility", "__visibility__", "weak", "__weak__"})


class Editor:
    def __init__(self, unit: Parsed) -> None:
        self.unit = unit
        self.tokens = unit.tokens
        # Where both stand at one offset, a whole declaration must come before a specifier of the next.
        self._declarations: list[Edit] = []
        self._changes: list[Edit] = []
        self._spelled: dict[int, str] = {}
        self._dropped: set[Item] = set()
        self._primaries: set[tuple[tuple[str, ...], str]] = set()

    @property
    def edits(self) -> list[Edit]:
        return [*self._declarations, *self._changes]

    def add(self, edit: Edit) -> None:
        self._changes.append(edit)

    def declare_before(self, item: Item, code: str) -> None:
        self._declarations.append(self.tokens.quietly_before(item.first, code))

    def declare_behind(self, item: Item, code: str) -> None:
        self._declarations.append(self.tokens.declare_behind(item.last, code))

    def insert(self, before: int, code: str) -> None:
        self.add(self.tokens.before(before, code))

    def remove(self, indexes: Iterable[int]) -> None:
        self._changes += [self.tokens.replace(index, "") for index in indexes]

    def drop(self, item: Item) -> None:
        if item not in self._dropped:
            self._dropped.add(item)
            self.remove(range(item.start, item.last + 1))

    def copy(self, item: Item) -> Copy:
        """Its default arguments show what `respell` has done so far."""
        return Head(self.tokens, item).copy(self._spelled)

    def respell(self, mention: FamilyMention, name: str, code: str, with_qualifier: bool) -> None:
        """Put `code` in the place of a mention of `name`."""
        tokens = self.tokens
        if tokens.words[mention.token][:1] == "#":
            self.add(Edit(mention.start, mention.end, code))
            return
        if tokens.words[mention.token] == "(":
            self.add(tokens.replace(mention.token, f".{code}("))
            return
        first = qualifier_start(tokens, mention.token) if with_qualifier else mention.token
        words = dict.fromkeys(range(first, name_stop(tokens, mention.token, name)), "") | {mention.token: f" {code}"}
        self._spelled |= words
        self._changes += [tokens.replace(index, word) for index, word in words.items()]

    def quieten(self, index: int) -> None:
        self._changes += self.tokens.quietened(index)

    def rename(self, item: Item, name: str) -> None:
        """`int f(void) { puts(__func__); }` becomes `int NAME(void) { puts("f"); }`."""
        tokens, head = self.tokens, Head(self.tokens, item)
        self.add(tokens.replace(item.name_at, name))
        self.remove(head.name[1:])
        if head.is_conversion:
            self.remove(head.specifiers(["explicit"]))
            self.insert(qualifier_start(tokens, item.name_at), "auto")
            self.insert(head.end, f"-> {tokens.joined(head.name[1:])}")
        if item.body < 0:
            return
        # In C++ the pretty name has a signature too, which only the compiler can spell.
        own_names = ("__func__", "__FUNCTION__") if tokens.cxx else ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")
        for index in range(item.body, item.last):
            if tokens.words[index] in own_names:
                self.add(tokens.replace(index, c_string(item.name)))
            elif tokens.words[index : index + 3] == ["__builtin_FUNCTION", "(", ")"]:
                self.add(tokens.blank(index, index + 2, c_string(item.name)))

    def specify(self, item: Item, wanted: str) -> None:
        """Give a definition the `static` or `inline` that it lacks."""
        head = Head(self.tokens, item)
        if "static" in wanted and not head.specifiers(["static"]):
            self.remove(head.specifiers(["extern", '"C"', '"C++"']))
            self.insert(item.start, "static")
        if "inline" in wanted and not item.is_inline:
            self.insert(item.start, "__inline__")

    def give_defaults(self, member: Head, overload: Overload) -> None:
        """A member has one declaration in its class, so that must have the base's default arguments."""
        for base in overload.bases[:1]:
            for position, default in Head(self.tokens, base).defaults.items():
                self.remove(member.defaults.get(position, ()))
                self.insert(member.parameter_at(position).stop, self.tokens.joined(default, self._spelled))

    def give_access(self, member: Item, overload: Overload) -> None:
        """Whoever may call a member may call its variant, wherever in the class its region stands."""
        if overload.is_member and overload.bases:
            own, wanted = access_of(self.tokens, member), access_of(self.tokens, overload.bases[0])
            if own != wanted:
                self.declare_before(member, f"{wanted}:")
                self.declare_behind(member, f"{own}:")

    def set_apart(self, overload: Overload, variant: Variant) -> None:
        """Leave a variant as an ordinary function, with a name of its own."""
        if variant.is_plain:
            self.remove([variant.directive])
            return
        self.declare_primaries(overload, variant.name)
        self.give_access(variant.item, overload)
        is_befriended = overload.is_befriended and not variant.item.owner
        self.specify(variant.item, "inline" if is_befriended else own_storage(self.tokens, variant))
        for friend in overload.bases:
            if is_befriended and friend.owner:
                copy = self.copy(friend).named(variant.name).stored(specifiers_of(self.tokens, variant.item))
                self.declare_before(
                    friend, f"{copy.with_defaults({}).throwing_like(Head(self.tokens, variant.item)).text};"
                )
        sequels = overload.sequels_of_variants.get(variant.name, [])
        first = min(sequels, key=lambda item: item.first, default=variant.item)
        if first.first < variant.item.first:
            # The specialisation relied on the base's declaration.
            copy = self.copy(overload.items[0]).named(variant.name).stored(specifiers_of(self.tokens, variant.item))
            self.declare_before(first, f"{copy.throwing_like(Head(self.tokens, variant.item)).text};")
        for item in (variant.item, *sequels):
            self.rename(item, variant.name)

    def declare_primaries(self, overload: Overload, name: str) -> None:
        """If the function is an explicit specialisation, it needs a template under any other name too."""
        tokens, first = self.tokens, overload.items[0]
        if not first.is_specialization or (first.scope, name) in self._primaries:
            return
        self._primaries.add((first.scope, name))
        for item in declarations_of(tokens, overload.family):
            is_primary = item.is_template and not is_sequel(tokens, item) and not item.owner
            if is_primary and item.scope == first.scope and item.first < first.first:
                self.declare_before(first, f"{self.copy(item).named(name).text};")


def access_of(tokens: Tokens, member: Item) -> str:
    assert member.owner
    body = tokens.enclosing[member.start]
    labels = [tokens.words[at] for at in tokens.level(body + 1, member.first) if tokens.words[at + 1] == ":"]
    default = "private" if "class" in tokens.words[member.owner.start : body] else "public"
    return next((word for word in reversed(labels) if word in ("public", "protected", "private")), default)


def specifiers_of(tokens: Tokens, item: Item) -> str:
    """Its own `static`, `inline` and `constexpr`."""
    return tokens.joined(Head(tokens, item).specifiers(CONSTANT_WORDS | INLINE_WORDS | {"static"}))


def is_private(item: Item) -> bool:
    """Whether any other unit that uses the function has a definition of its own."""
    return item.is_template or item.is_inline or "static" in item.specifiers or "" in item.scope


def is_exported(tokens: Tokens, variant: Variant) -> bool:
    """Whether a region's variant asks for a symbol that other units can reach."""
    item = variant.item
    has_attribute = not _EXPORTING_ATTRIBUTES.isdisjoint(tokens.words[item.head : item.name_at])
    return "bind_to_declaration" in variant.selector.extensions or (has_attribute and not item.is_inline)


def own_storage(tokens: Tokens, variant: Variant) -> str:
    """What a region's variant needs so that a header may define it in many units. C++ merges the inline ones."""
    item = variant.item
    if item.is_specialization:
        return "inline"
    is_merged = tokens.cxx and (item.is_inline or item.is_template)
    return "" if is_merged or is_exported(tokens, variant) else "static"


def full_name(tokens: Tokens, overload: Overload, name: str, beside: Item | None = None) -> str:
    """How any code can name a function that stands beside the overload. A member needs the caller's own qualifier."""
    visible = [item for item in (beside, *overload.items) if item and not item.owner]
    if not tokens.cxx or not visible:
        return name
    return "::".join(["", *filter(None, scope_of(tokens, visible[0])), name])


def mark_unused(editor: Editor, family: Family) -> None:
    """Which of a family's functions are called now depends on the target."""
    local = [
        item for item in (*family.bases, *family.named_variants) if "static" in item.specifiers or "" in item.scope
    ]
    for item in dict.fromkeys([*local, *(variant.item for variant in family.variants if not variant.is_plain)]):
        if item.is_function and not item.is_template and not item.owner and "template" not in item.specifiers:
            editor.insert(item.start, UNUSED)


def declare_base(editor: Editor, overload: Overload, name: str, label: str = "", attributes: str = "") -> None:
    """Before a variant that comes first: the base lives later in the unit, in another unit, or nowhere."""
    tokens, first = editor.tokens, overload.items[0]
    if first in overload.bases or is_member(first):
        return
    copy = editor.copy(first).named(name)
    copy.stored("")
    if overload.bases:
        base = overload.bases[0]
        # A friend cannot be `static`.
        storage = (
            tokens.joined(Head(tokens, base).specifiers(CONSTANT_WORDS)) if first.owner else specifiers_of(tokens, base)
        )
        copy.stored(storage)
        copy.with_defaults({}).throwing_like(Head(tokens, overload.bases[0]))
    # Behind a trailing result, attributes would be that type's.
    declaration = f"{copy.insert(first.start, attributes).text} {label};"
    is_c = tokens.cxx and overload.has_c_linkage and "static" not in declaration.split()
    editor.declare_before(first, f'extern "C" {{ {declaration} }}' if is_c else declaration)
