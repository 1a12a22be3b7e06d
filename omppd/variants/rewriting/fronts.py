"""Giving a function's name to what its calls should get, so that the compiler finds every call by itself.

The holder of the name is the *front*: the winning variant, or else a forwarder. The base gets another name.

    int f(int x = 1) { return x; }          static int f(int x = 1);
    // in a region:                         int f_base(int x = 1) asm("_Z1fi");
    int f(int x) { return 2 * x; }          int f_base(int x) { return x; }
                                            static int f(int x) { return 2 * x; }

The front never has the base's symbol, which other units may need. It has an `asm` label or an ABI tag of its own, and
that, like `static`, makes the compiler refuse any declaration of the base that was missed.
"""

import re
from collections.abc import Callable, Iterator

from omppd.support.text import Edit, c_string, digest
from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.declarators import TAGS
from omppd.syntax.heads import Copy, Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import signature
from omppd.syntax.tokens import Tokens
from omppd.variants.choices import Chain, Choice
from omppd.variants.families import Variant, base_name_of, generated_name
from omppd.variants.mentions import imports_of, is_about_functions, listed_declarations
from omppd.variants.overloads import Overload, instantiations_of_class
from omppd.variants.rewriting.editor import UNUSED, Editor, declare_base, is_exported, is_private, specifiers_of
from omppd.variants.rewriting.forwarders import Forwarders, storage_of
from omppd.variants.rewriting.interfaces import is_in_interface


def base_name(overload: Overload) -> str:
    """All of a family's bases share one, so that they overload each other as before."""
    return base_name_of(overload.name, overload.items[0].is_specialization)


def winner_in_place(tokens: Tokens, chain: Chain) -> Variant | None:
    """The variant that can be the front itself: one in a region, which every call gets."""
    variant = chain[0].variant
    if not variant or len(chain) > 1 or variant.is_plain or is_exported(tokens, variant):
        return None
    # GCC wants this attribute on every declaration, and a front has earlier ones.
    head = tokens.words[variant.item.head : variant.item.head_stop]
    return variant if {"gnu_inline", "__gnu_inline__"}.isdisjoint(head) else None


def callee_names(tokens: Tokens, overload: Overload, front: Chain | None) -> Callable[[Choice], str]:
    """What the base and each variant are called, given what the front gets if there is one."""
    winner, first = winner_in_place(tokens, front) if front else None, overload.items[0]
    as_written = tokens.joined(range(first.name_at, first.name_stop))

    def callee_of(choice: Choice) -> str:
        if not choice.variant:
            return base_name(overload) if front else as_written
        return as_written if choice.variant is winner else choice.variant.name

    return callee_of


def has_own_entities(tokens: Tokens, item: Item) -> bool:
    """Static variables, classes and lambdas: in a `static` function, each unit would have its own."""
    body = tokens.words[item.body : item.last]
    has_lambda = bool(lambdas_in(tokens, item.body, item.last))
    return has_lambda or not {"static", "thread_local", *TAGS}.isdisjoint(body)


def must_keep_linkage(tokens: Tokens, overload: Overload, winner: Variant) -> bool:
    """Whether a variant would mean something else if it were made `static`."""
    return (
        overload.is_befriended or has_own_entities(tokens, winner.item) or winner.name in overload.sequels_of_variants
    )


def is_global_template(overload: Overload) -> bool:
    """GCC 12 leaves an ABI tag out of such a function's symbol."""
    first = overload.items[0]
    return first.is_template and not overload.is_member and not first.is_specialization and not first.scope[:1]


def declare_early(editor: Editor, overload: Overload, items: list[Item]) -> Iterator[tuple[Item, Copy]]:
    """A copy of each declaration's head, with the default arguments that it adds to those before it."""
    tokens = editor.tokens
    of_bases = {at: found for base in reversed(overload.bases) for at, found in Head(tokens, base).defaults.items()}
    given: set[int] = set()
    for item in items:
        defaults = {at: found for at, found in Head(tokens, item).defaults.items() if at not in given}
        if item is items[0]:
            # A template, or a member, cannot be given more of them later.
            has_all = item.is_template or overload.is_member
            defaults |= {at: found for at, found in of_bases.items() if has_all or at in defaults}
        given.update(defaults)
        yield item, editor.copy(item).with_defaults(defaults)


class Front:
    def __init__(
        self,
        editor: Editor,
        overload: Overload,
        chain: Chain,
        forwarders: Forwarders,
        mark: str = "",
        mark_of_specializations: str = "",
    ) -> None:
        """A question may want an attribute on the front, and another on the specialisations that stay in force."""
        self._mark = mark
        self._mark_of_specializations = mark_of_specializations
        self._editor = editor
        self._tokens = editor.tokens
        self._overload = overload
        self._chain = chain
        self._forwarders = forwarders
        self._winner = winner_in_place(editor.tokens, chain)
        self._is_like_c = not editor.tokens.cxx or overload.has_c_linkage
        is_external = all("static" not in item.specifiers for item in overload.bases)
        # With C's linkage, GCC would take a front named `sqrtf` for the built-in, and send its own calls of that there.
        self._leaves_c_linkage = editor.tokens.cxx and overload.has_c_linkage and is_external

    def take_the_name(self, symbol: str = "", is_base_used: bool = False) -> None:
        """`symbol` is the base's, if it must keep that."""
        editor, overload, winner = self._editor, self._overload, self._winner
        in_place = [variant for variant in overload.variants if winner and variant.name == winner.name]
        if overload.is_member:
            self._make_member()
        else:
            self._declare([variant.item for variant in in_place])
        for variant in overload.variants:
            if variant not in in_place:
                editor.set_apart(overload, variant)
            elif not overload.is_member:
                editor.specify(variant.item, self._added_storage(variant))
                if self._leaves_c_linkage:
                    if not self._added_storage(variant):
                        editor.remove(Head(self._tokens, variant.item).specifiers(["extern", '"C"']))
                    editor.declare_before(variant.item, 'extern "C++" {')
                    editor.declare_behind(variant.item, "}")
                editor.remove(
                    index for default in Head(self._tokens, variant.item).defaults.values() for index in default
                )
        self._rename_base(symbol, is_base_used)
        if not winner and not overload.is_member:
            # Clang heeds a mark on a friend template only where that is defined.
            mark = self._mark if overload.items[-1].owner else ""
            self._forwarders.define(self._chain, overload.name, mark, self._with_linkage)

    def _with_linkage(self, declaration: str) -> str:
        return f'extern "C++" {{\n{declaration}\n}}' if self._leaves_c_linkage else declaration

    @property
    def _tag(self) -> str:
        choices = [(choice.variant and choice.variant.name, choice.test) for choice in self._chain]
        return f'__attribute__((abi_tag("omppd_{digest(choices).hex()[:8]}"))) {self._mark}'

    def _make_member(self) -> None:
        """A class needs no declaration ahead of a call, and allows none."""
        if not self._winner:
            self._forwarders.define(self._chain, self._overload.name, self._tag)
            return
        head = Head(self._tokens, self._winner.item)
        # GCC would take a tagged `operator new` for one that its `operator delete` does not go with.
        has_inline_base = all(base.body >= 0 for base in self._overload.bases)
        self._editor.insert(
            head.item.start, self._mark if self._overload.is_allocator and has_inline_base else self._tag
        )
        self._editor.give_defaults(head, self._overload)
        self._editor.give_access(head.item, self._overload)

    def _added_storage(self, winner: Variant) -> str:
        overload, item = self._overload, winner.item
        if not item.is_specialization and is_in_interface(self._tokens, overload):
            return ""
        if self._is_like_c:
            return "static"
        if item.is_specialization or (overload.is_befriended and not item.is_template):
            return "inline"
        if is_global_template(overload) and overload.bases:
            return "" if must_keep_linkage(self._tokens, overload, winner) else "static"
        return "" if is_private(item) else "static"

    def _storage(self) -> str:
        if not self._winner:
            return storage_of(self._tokens, self._overload)
        own, added = specifiers_of(self._tokens, self._winner.item), self._added_storage(self._winner)
        is_there = added in own or (added == "inline" and self._winner.item.is_inline)
        words = own if is_there else f"{added.replace('inline', '__inline__')} {own}"
        standard = [
            found for found in Head(self._tokens, self._winner.item).attributes() if self._is_needed_first(found)
        ]
        return " ".join([*map(self._tokens.joined, standard), words, UNUSED])

    def _is_needed_first(self, attribute: range) -> bool:
        return (
            self._tokens.words[attribute.start] == "["
            and "noreturn" in self._tokens.words[attribute.start : attribute.stop]
        )

    def _declare(self, definitions: list[Item]) -> None:
        """Wherever the base is declared, the front now is, just before it."""
        tokens, overload = self._tokens, self._overload
        items = sorted({overload.items[0], *overload.bases, *definitions}, key=lambda item: item.first)
        has_label = self._is_like_c or items[0].is_specialization
        own_symbol = generated_name(
            overload.name, self._tag, signature(tokens, items[0])[1:] if self._overloaded else ""
        )
        for item, copy in declare_early(self._editor, overload, items):
            is_first = item is items[0]
            storage = self._storage()
            if is_first and not item.owner:
                self._declare_routine(item, storage.replace(UNUSED, ""))
            if item.owner:
                storage = " ".join(word for word in storage.split() if word not in ("static", UNUSED))
            copy.stored(f"{storage} {self._tag}" if is_first and not has_label else storage)
            if self._winner:
                copy.throwing_like(Head(tokens, self._winner.item))
            label = f"__asm__({c_string(own_symbol)})" if is_first and has_label else ""
            self._editor.declare_before(item, self._with_linkage(f"{copy.text} {label};"))

    @property
    def _overloaded(self) -> bool:
        return not self._overload.has_c_linkage and (self._tokens.cxx or len(self._overload.family.variants) > 1)

    def _declare_routine(self, first: Item, storage: str) -> None:
        """OpenACC wants to be told of a function before its first use, and GCC takes `unused` for one."""
        tokens = self._tokens
        sources = [self._winner.item] if self._winner else self._overload.bases
        pragmas = (index for item in sources for index in range(item.first, item.head))
        routine = next((index for index in pragmas if (found := tokens.directive(index)) and found.model == "acc"), -1)
        if routine >= 0:
            tag = "" if self._is_like_c else self._tag
            copy = self._editor.copy(first).with_defaults({}).stored(f"{storage} {tag}")
            if self._winner:
                copy.throwing_like(Head(tokens, self._winner.item))
            self._editor.declare_before(first, self._with_linkage(f"{tokens.words[routine]}\n{copy.text};"))

    def _rename_base(self, symbol: str, is_used: bool) -> None:
        editor, tokens, overload = self._editor, self._tokens, self._overload
        name = base_name(overload)
        heads = [Head(tokens, item) for item in overload.bases]
        label = f"__asm__({c_string(symbol)})" if symbol and not any(head.has_label for head in heads) else ""
        editor.declare_primaries(overload, name)
        if is_used:
            declare_base(editor, overload, name, label)
        left_to_others = self._extern_templates() if is_used and overload.base_definition else []
        for item in left_to_others:
            editor.drop(item)
        for item in (*overload.bases, *overload.sequels):
            if item not in left_to_others:
                editor.rename(item, name)
        if label:
            self._label([head for head in heads if "friend" not in head.item.specifiers], name, label)
        for item in overload.sequels:
            if "friend" in item.specifiers:
                editor.declare_before(item, f"{editor.copy(item).text};")
        for item in overload.sequels:
            if item.is_specialization and not self._has_own_specialization(item):
                self._forwarders.keep_specialization(item, name, self._mark_of_specializations)
        if overload.bases:
            self._extend_directives(name)
        if overload.is_member and is_used:
            self._extend_imports(name)

    def _extern_templates(self) -> list[Item]:
        """They leave the base's instances to a unit that may not have renamed it."""
        tokens, overload = self._tokens, self._overload
        items = [*overload.sequels, *instantiations_of_class(self._editor.unit, overload.items[0])]
        explicit = (item for item in items if tokens.words[item.start : item.start + 2] == ["extern", "template"])
        return [item for item in explicit if item in overload.sequels or not item.is_function]

    def _label(self, heads: list[Head], name: str, label: str) -> None:
        """A definition can have no `asm` label, so one that comes first gets a declaration before it."""
        for head in heads:
            if head.item.body < 0:
                self._editor.insert(head.end, label)
            elif head is heads[0] and not self._overload.is_member:
                copy = self._editor.copy(head.item).named(name).with_defaults({})
                self._editor.declare_before(head.item, f"{copy.text} {label};")

    def _extend_imports(self, name: str) -> None:
        """A derived class's `using Base::f;` may be what makes the member accessible, so the base needs one too."""
        editor, tokens, overload = self._editor, self._tokens, self._overload
        for index in imports_of(tokens, overload.family):
            if overload.items[0].scope[-1] == tokens.words[index - 2] and tokens.words[index + 1] == ";":
                editor.add(tokens.behind(index + 1, f"using {tokens.words[index - 2]}::{name};"))

    def _has_own_specialization(self, item: Item) -> bool:
        variants = [choice.variant.name for choice in self._chain if choice.variant]
        own = [sequel for name in variants for sequel in self._overload.sequels_of_variants.get(name, ())]
        return any(specializes_the_same(self._tokens, item, sequel) for sequel in own)

    def _extend_directives(self, name: str) -> None:
        """What `declare target(f)` says of the front, it must say of the base too.

        `#pragma weak` and `device_type` are about the base alone: a host can call its variant of a `nohost` function.
        """
        tokens, overload = self._tokens, self._overload
        is_listed = rf"(?<=[\s(,:])(?:(?:\w+\s*)?::\s*)*({re.escape(overload.name)})(?=\s*(?:[),=]|$))"
        listed = re.compile(rf"(?<!device_type\(){is_listed}")
        for index in overload.family.mentions:
            line, start = tokens.words[index], tokens.starts[index]
            if line[:1] != "#" or not is_about_functions(tokens, index):
                continue
            edits = [edit for found in listed.finditer(line) if (edit := self._listing_base(index, found, name))]
            if line.split()[1] == "weak" or re.search(r"device_type\s*\(\s*(?:no)?host", line):
                for first, stop, spelling in edits:
                    self._editor.add(Edit(start + first, start + stop, spelling))
            elif edits:
                for first, stop, spelling in reversed(edits):
                    line = line[:first] + spelling + line[stop:]
                self._editor.add(tokens.behind(index, line))

    def _listing_base(self, pragma: int, entry: re.Match[str], name: str) -> tuple[int, int, str] | None:
        """None if the entry means a variable, or another scope's function, of the same name."""
        overload, own = self._overload, self._overload.items
        named = listed_declarations(self._editor.unit, pragma, entry[0], [*own, *overload.family.bases])
        if named is None and own[0].scope and not own[0].owner:
            # A `using` that brought the function here does not bring its base.
            return (*entry.span(), "::".join([*filter(None, own[0].scope), name])) if own[0].head < pragma else None
        return (*entry.span(1), name) if named is None or any(item in own for item in named) else None


def specializes_the_same(tokens: Tokens, one: Item, other: Item) -> bool:
    """`f<float>(float)`, `f<>(float)` and `f(float)` are one specialisation."""
    written = [tokens.words[item.name_stop + 1 : item.parameters - 1] for item in (one, other)]
    has_same_parameters = signature(tokens, one).parameters == signature(tokens, other).parameters
    return has_same_parameters and (written[0] == written[1] or not all(written))
