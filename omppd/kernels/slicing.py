"""A host function cut down to its kernels and the declarations that they need.

Its control flow goes too: a branch that only the host takes would let the device's compiler drop the kernel in it.
A function is sliced only if a pass cannot compile it whole, or has lost one of its kernels.

    void step(int n) {                        void step(int n) {
      int *cells = host_alloc(n);               int *cells;
      if (rank == ROOT) {                       { {
    #pragma omp target map(cells[0:n])        #pragma omp target map(cells[0:n])
        cells[0] = 1;                             cells[0] = 1;
      }                                         } }
      report(cells);
    }                                         }
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Sequence

from omppd.kernels.sites import without_host_clauses
from omppd.openmp.directive import Directive
from omppd.support.text import IDENTIFIER, Edit
from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.bodies.statements import after_label, condition_of, statement_end, statements_in
from omppd.syntax.declarators import (
    BUILTIN_TYPES,
    SPECIFIERS,
    Declarator,
    declarators,
    declared_names,
    is_attribute,
    starts_declaration,
)
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens, is_identifier

_DECIDED_BY_INITIALIZER = {"constexpr", "static", "auto", "__auto_type", "thread_local", "_Thread_local"}
_UNKNOWN = "*(volatile char *) __builtin_frame_address(0)"
_STANDARD_SCALARS = {
    "std",
    "::",
    "size_t",
    "ptrdiff_t",
    *(f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)),
}


def _made_up_value(variable: str) -> str:
    """An initializer that fits any type, and tells the compiler nothing. It never runs."""
    return f" = *(__typeof__({variable}) *) __builtin_frame_address(0)"


class Slice:
    def __init__(self, tokens: Tokens, function: Item, essential: Sequence[int], rejected: Collection[int]) -> None:
        """Each statement with an `essential` token stays; those are sorted. `rejected` are the tokens with errors."""
        self._tokens = tokens
        self._function = function
        self._essential = essential
        self._rejected = rejected
        self._needed: set[str] = set()
        self.edits: list[Edit] = []
        self._keeps_a_lambda = False
        self._is_in_lambda = False
        self._statement(function.body, function.last)

    def used_parameters(self) -> list[tuple[int, int]]:
        tokens, opening = self._tokens, self._function.parameters
        used, needed = [], set(self._needed)
        for parameter in reversed(declarators(tokens, opening + 1, tokens.partner[opening])):
            if tokens.words[parameter.name] in needed:
                needed |= tokens.mentions(parameter.first, parameter.last)
                used.append((parameter.first, parameter.last))
        return used[::-1]

    def _holds_essential(self, first: int, last: int) -> bool:
        return bisect_left(self._essential, first) != bisect_left(self._essential, last + 1)

    def _is_rejected(self, first: int, last: int) -> bool:
        return any(token in self._rejected for token in range(first, last + 1))

    def _keep(self, first: int, last: int) -> None:
        words = self._tokens.words
        self._needed.update(words[index] for index in range(first, last + 1) if words[index - 1] != ".")
        for pragma in self._tokens.pragmas_in(first, last):
            self._needed |= self._tokens.mentions(pragma, pragma)
        self._keeps_a_lambda |= bool(lambdas_in(self._tokens, first, last))

    def _drop(self, first: int, last: int, replacement: str = "") -> None:
        self.edits.append(self._tokens.blank(first, last, replacement))

    def _empty_lambdas(self, first: int, last: int) -> str:
        """An empty lambda for each one that is cut.

        Compilers number a function's lambdas, and kernels are paired by those numbers, so the rest must keep theirs.
        """
        tokens, empty = self._tokens, []
        if not self._keeps_a_lambda:
            return ""
        for start, _ in lambdas_in(tokens, first, last):
            head = tokens.after(start)
            end = next(at for at in tokens.level(head, last) if tokens.words[at] in ("(", "{"))
            end = tokens.partner[end] if tokens.words[end] == "(" else head - 1
            if self._is_rejected(head, end):
                empty.append("(void) [](struct omppd_absent *) {};")
            else:
                self._needed |= tokens.mentions(head, end)
                empty.append(f"(void) []{tokens.spelling(head, end)} {{}};")
        return " ".join(empty)

    def _part(self, first: int) -> int:
        """Slice a statement that must remain one, and return its last token."""
        last = statement_end(self._tokens, first)
        if self._holds_essential(first, last):
            self._statement(first, last)
        else:
            self._drop(first, last, f"{{{self._empty_lambdas(first, last)}}}")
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
            self._try(first, last)
        elif word == "return" and self._is_in_lambda:
            # The lambda's type depends on it, so it stays. Under an `if`, it leaves later kernels reachable.
            self.edits += [tokens.before(first, f"{{ if ({_UNKNOWN})"), tokens.behind(last, "}")]
            self._keep_statement(first, last)
        elif word == "return" and tokens.words[first + 1] != "{":
            self._drop(first, first, "(void) (")
            self.edits.append(tokens.before(last, ")"))
            self._keep_statement(first, last)
        else:
            self._keep_statement(first, last)

    def _keep_statement(self, first: int, last: int) -> None:
        """A lambda in it that holds a kernel runs on the host, so it is sliced too if it does not compile whole."""
        tokens, stop = self._tokens, last
        for start, end in reversed(lambdas_in(tokens, first, last)):
            body = tokens.partner[end]
            directives = filter(None, map(tokens.directive, tokens.pragmas_in(body, end)))
            if self._is_rejected(body, end) and any(directive.is_kernel for directive in directives):
                self._keep(end, stop)
                self._slice_lambda(body, end, "->" not in tokens.words[start:body])
                stop = body
        self._keep(first, stop)

    def _slice_lambda(self, body: int, end: int, is_result_deduced: bool) -> None:
        tokens, outside = self._tokens, (self._essential, self._is_in_lambda)
        returns = [index for index in range(body, end) if tokens.words[index] == "return" and is_result_deduced]
        self._essential, self._is_in_lambda = sorted([*self._essential, *returns]), True
        self._statement(body, end)
        self._essential, self._is_in_lambda = outside
        self._keeps_a_lambda = True
        self.edits.append(self._tokens.before(end, "__builtin_trap();"))

    def _try(self, first: int, last: int) -> None:
        block_end = self._tokens.partner[first + 1]
        if self._holds_essential(block_end, last):
            self._keep(block_end + 1, last)
        else:
            self._drop(first, first)
            self._drop(block_end + 1, last, self._empty_lambdas(block_end + 1, last))
        self._part(first + 1)

    def _pragma(self, first: int, last: int) -> None:
        directive = self._tokens.directive(first)
        if directive and (directive.is_kernel or directive.moves_data):
            self._site(first, last, directive)
            return
        if first < last:
            self._statement(first + 1, last)
        if directive and directive.words[:1] in (("declare",), ("threadprivate",)):
            self._keep(first, first)
        elif directive or self._tokens.words[first + 1] in ("for", "while", "do"):
            self._drop(first, first)

    def _site(self, first: int, last: int, directive: Directive) -> None:
        if directive.is_kernel:
            self._keep(first + 1, last)
        elif first < last:
            self._part(first + 1)
        line, kept = self._tokens.words[first], without_host_clauses(directive)
        if kept != directive:
            # The column of `omp` tells the sites of a line apart.
            line = line[: line.index(directive.model, len("#pragma "))] + str(kept).removeprefix("#pragma ")
            self.edits.append(self._tokens.replace(first, line))
        self._needed.update(re.findall(IDENTIFIER, line))

    def _inessential(self, first: int, last: int) -> None:
        tokens = self._tokens
        names = declared_names(tokens, first, last) if starts_declaration(tokens, first) else set()
        # `using` declares what omppd cannot list.
        is_open = tokens.words[first] in ("using", "namespace") and not self._is_rejected(first, last)
        if names.isdisjoint(self._needed) and not is_open and not self._binds_needed(first, last):
            self._drop(first, last, self._empty_lambdas(first, last))
            return
        parts, kept_until = declarators(tokens, first, last), last
        for part in reversed(parts):
            start = self._initializer_of(part)
            if start >= 0 and (replacement := self._other_initializer(first, parts[0], part, start)) is not None:
                self._keep(part.last + 1, kept_until)
                self.edits.append(tokens.before(first, self._empty_lambdas(start, part.last)))
                self._drop(start, part.last, replacement)
                kept_until = start - 1
        self._keep(first, kept_until)

    def _binds_needed(self, first: int, last: int) -> bool:
        """Whether it is a structured binding that declares a name which is needed."""
        tokens = self._tokens
        opening = next((at for at in range(first, last) if tokens.words[at] not in ("const", "auto", "&", "&&")), last)
        is_binding = tokens.words[opening] == "[" and "auto" in tokens.words[first:opening]
        return is_binding and not self._needed.isdisjoint(tokens.words[opening + 1 : tokens.partner[opening] : 2])

    def _initializer_of(self, part: Declarator) -> int:
        """Its first token, or -1."""
        is_direct = self._tokens.cxx and self._tokens.words[part.name + 1] in ("(", "{")
        return part.name + 1 if is_direct else part.initializer

    def _other_initializer(self, first: int, leading: Declarator, part: Declarator, start: int) -> str | None:
        """One with no host code, which keeps the type and any constant value. None if that is impossible."""
        words, cxx = self._tokens.words, self._tokens.cxx
        specifiers = set(words[first : leading.name])
        if specifiers & _DECIDED_BY_INITIALIZER or words[part.name + 1 : part.name + 3] == ["[", "]"]:
            return None
        is_pointer = words[part.name - 1] == "*"
        is_fixed = words[part.name - 1] in ("const", "&", "&&") or ("const" in specifiers and not is_pointer)
        is_scalar = is_pointer or specifiers <= BUILTIN_TYPES | SPECIFIERS | _STANDARD_SCALARS
        if not is_fixed and (is_scalar or not cxx):
            return ""
        # A compiler may fold a constant into the kernel, so it stays unless it cannot compile.
        if words[part.name + 1] == "[" or not self._is_rejected(start, part.last):
            return None
        return _made_up_value(words[part.name])

    def _control(self, first: int, last: int) -> None:
        tokens, words = self._tokens, self._tokens.words
        if words[first] == "do":
            self._drop(first, first)
            condition = statement_end(tokens, first + 1) + 1
            self._drop(condition, last, self._empty_lambdas(condition, last))
            self._part(first + 1)
            return
        opening = condition_of(tokens, first)
        closing = tokens.partner[opening]
        semicolons = [index for index in tokens.level(opening + 1, closing) if words[index] == ";"]
        is_counted_loop = words[first] == "for" and len(semicolons) == 2
        declares = tokens.cxx and not is_counted_loop and (bool(semicolons) or starts_declaration(tokens, opening + 1))
        stays = words[first + 1] == "constexpr" or self._holds_essential(opening, closing)
        if (stays or declares) and words[first] == "switch":
            self._keep(first, last)
            return
        middle = statement_end(tokens, closing + 1)
        if middle < last:
            self._part(middle + 2)
        self._part(closing + 1)
        if not stays and (colon := self._rejected_range(first, opening)):
            # `for (int x : host_only)` becomes `{ int x = …;`.
            self._keep(opening + 1, colon - 1)
            self._drop(first, opening, "{")
            self._drop(colon, closing, f"{_made_up_value(words[colon - 1])};")
            self.edits.append(tokens.behind(last, "}"))
            return
        if stays or (declares and not self._needed.isdisjoint(self._declared_in(opening))):
            self._keep(opening, closing)
            return
        if middle < last:
            self._drop(middle + 1, middle + 1)
        if is_counted_loop:
            self._drop(semicolons[0] + 1, closing, self._empty_lambdas(semicolons[0], closing))
            self._inessential(opening + 1, semicolons[0])
            self._drop(first, opening, "{")
        else:
            self._drop(first, closing, "{" + self._empty_lambdas(opening, closing))
        self.edits.append(tokens.behind(last, "}"))

    def _rejected_range(self, keyword: int, opening: int) -> int | None:
        """The `:` of a range `for` whose range does not compile, and whose variable has a type of its own."""
        tokens, words, closing = self._tokens, self._tokens.words, self._tokens.partner[opening]
        colon = next((at for at in tokens.level(opening + 1, closing) if words[at] in (":", ";")), None)
        if words[keyword] != "for" or colon is None or words[colon] != ":" or "auto" in words[opening:colon]:
            return None
        return colon if self._is_rejected(colon, closing) and not self._is_rejected(opening, colon - 1) else None

    def _declared_in(self, condition: int) -> set[str]:
        """The names that a condition may declare: every word before its initializer or range."""
        words, closing = self._tokens.words, self._tokens.partner[condition]
        end = next((at for at in self._tokens.level(condition + 1, closing) if words[at] in ("=", ":", ";")), closing)
        return set(filter(is_identifier, words[condition + 1 : end])) - BUILTIN_TYPES - SPECIFIERS - {"auto", "std"}
