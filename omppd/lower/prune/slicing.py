"""A host function cut down to its kernels and the declarations that they need.

Its control flow goes too: a branch that only the host takes would let the device's compiler drop the kernel in it.
"""

from bisect import bisect_left
from collections.abc import Sequence

from omppd.lower.syntax.declarators import (
    BUILTIN_TYPES,
    SPECIFIERS,
    Declarator,
    declarators,
    declared_names,
    is_attribute,
    starts_declaration,
)
from omppd.lower.syntax.statements import after_label, condition_of, statement_end, statements_in
from omppd.lower.syntax.tokens import Tokens
from omppd.text import Edit

_INITIALIZER_MATTERS = {"const", "constexpr", "static", "auto", "__auto_type", "thread_local", "_Thread_local"}


class Slice:
    def __init__(self, tokens: Tokens, body: int, essential: Sequence[int]) -> None:
        """`essential` holds, in order, the tokens whose statements must stay."""
        self._tokens = tokens
        self._essential = essential
        self.edits: list[Edit] = []
        self.needed: set[str] = set()
        self.on_device: set[str] = set()
        self._statement(body, tokens.partner[body])

    def _holds_essential(self, first: int, last: int) -> bool:
        return bisect_left(self._essential, first) != bisect_left(self._essential, last + 1)

    def _keep(self, first: int, last: int, on_device: bool = False) -> None:
        words = self._tokens.mentions(first, last)
        self.needed |= words
        # A lambda's body may run on the device.
        if on_device or (self._tokens.cxx and {"[", "{"} <= words):
            self.on_device |= words

    def _drop(self, first: int, last: int, replacement: str = "") -> None:
        self.edits.append(self._tokens.blank(first, last, replacement))

    def _part(self, first: int) -> int:
        """Slice a statement that must remain one, and return its last token."""
        last = statement_end(self._tokens, first)
        if self._holds_essential(first, last):
            self._statement(first, last)
        else:
            self._drop(first, last, "{}")
        return last

    def _statement(self, first: int, last: int) -> None:
        """Statements are visited last first, so that a declaration knows what comes to use it."""
        tokens = self._tokens
        word = tokens.words[first]
        if word[:1] == "#":
            self._pragma(first, last)
        elif (labelled := after_label(tokens, first)) is not None:
            self._drop(first, labelled - 1)
            self._statement(labelled, last)
        elif not self._holds_essential(first, last):
            self._inessential(first, last)
        elif word == "{":
            for statement in reversed(list(statements_in(tokens, first))):
                self._statement(*statement)
        elif word in ("if", "while", "switch", "for", "do"):
            self._control(first, last)
        elif is_attribute(tokens, first) and not starts_declaration(tokens, first):
            self._drop(first, tokens.partner[first])
            self._statement(tokens.after(first), last)
        elif word == "try":
            self._keep(first, last)
            self._part(first + 1)
        else:
            if word == "return":
                self._drop(first, first, "(void) (")
                self.edits.append(tokens.before(last, ")"))
            self._keep(first, last, on_device=True)

    def _pragma(self, first: int, last: int) -> None:
        directive = self._tokens.directive(first)
        if directive and directive.is_kernel:
            self._keep(first, last, on_device=True)
            return
        is_kept = (
            directive.moves_data or directive.words[:1] in (("declare",), ("threadprivate",)) if directive else False
        )
        if first < last and is_kept:
            self._part(first + 1)
        elif first < last:
            self._statement(first + 1, last)
        if is_kept:
            self._keep(first, first)
        elif directive or self._tokens.words[first + 1] in ("for", "while", "do"):
            self._drop(first, first)

    def _inessential(self, first: int, last: int) -> None:
        tokens = self._tokens
        names = declared_names(tokens, first, last) if starts_declaration(tokens, first) else set()
        # Lambdas are numbered in their mangled names, and `using` declares what omppd cannot list.
        is_numbered = tokens.cxx and bool(names) and {"auto", "[", "{"} <= tokens.mentions(first, last)
        if names.isdisjoint(self.needed) and tokens.words[first] not in ("using", "namespace") and not is_numbered:
            self._drop(first, last)
            return
        position, parts = first, declarators(tokens, first, last)
        for part in parts:
            if self._initializer_is_idle(first, parts[0], part):
                self._keep(position, part.initializer - 1)
                self._drop(part.initializer, part.last)
                position = part.last + 1
        self._keep(position, last)

    def _initializer_is_idle(self, first: int, leading: Declarator, part: Declarator) -> bool:
        """Whether the variable's type, and what a kernel sees of it, are the same without the initializer."""
        if part.initializer < 0:
            return False
        words = self._tokens.words
        specifiers, own = set(words[first : leading.name]), words[part.first : part.initializer]
        is_plain_pointer = words[part.name - 1] == "*"
        decisive = specifiers & _INITIALIZER_MATTERS - ({"const"} if is_plain_pointer else set())
        has_open_bound = words[part.name + 1 : part.name + 3] == ["[", "]"]
        is_trivial = not self._tokens.cxx or is_plain_pointer or specifiers <= BUILTIN_TYPES | SPECIFIERS
        return is_trivial and not decisive and not has_open_bound and words[part.name - 1] != "const" and "&" not in own

    def _control(self, first: int, last: int) -> None:
        tokens, words = self._tokens, self._tokens.words
        if words[first] == "do":
            self._drop(first, first)
            self._drop(self._part(first + 1) + 1, last)
            return
        opening = condition_of(tokens, first)
        closing = tokens.partner[opening]
        semicolons = [index for index in tokens.level(opening + 1, closing) if words[index] == ";"]
        is_counted_loop = words[first] == "for" and len(semicolons) == 2
        declares = tokens.cxx and not is_counted_loop and (bool(semicolons) or starts_declaration(tokens, opening + 1))
        stays = declares or words[first + 1] == "constexpr" or self._holds_essential(opening, closing)
        if stays and words[first] == "switch":
            self._keep(first, last, on_device=True)
            return
        middle = statement_end(tokens, closing + 1)
        if middle < last:
            self._part(middle + 2)
            if not stays:
                self._drop(middle + 1, middle + 1)
        self._part(closing + 1)
        if stays:
            self._keep(opening, closing, on_device=self._holds_essential(opening, closing))
            return
        if is_counted_loop:
            self._drop(first, opening, "{")
            self._inessential(opening + 1, semicolons[0])
            self._drop(semicolons[0] + 1, closing)
        else:
            self._drop(first, closing, "{")
        self.edits.append(tokens.behind(last, "}"))
