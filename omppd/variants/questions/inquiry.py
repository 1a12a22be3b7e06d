"""What each mention of a function means. The compiler is asked at the first need, about all functions at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from omppd.support.text import is_inside
from omppd.syntax.bodies.calls import is_cleanup, may_be_in_template
from omppd.syntax.bodies.scopes import local_at, may_be_own_name
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.heads import CONSTANT_WORDS
from omppd.syntax.outline import Item
from omppd.variants.mentions import FamilyMention, mentions_of
from omppd.variants.overloads import Overload, has_overloads
from omppd.variants.questions.addresses import AddressAnswers, find_addresses
from omppd.variants.questions.uses import Uses, find_uses, functions_by_item
from omppd.variants.setting import Setting


class Obstacle(Exception):
    """Why a way to reach a function's variants cannot be taken, as part of a sentence about that function."""


class Inquiry:
    """With no compiler to ask, nothing is known to be used."""

    def __init__(
        self, setting: Setting, overloads: Sequence[Overload], may_lose_name: Callable[[Overload], bool]
    ) -> None:
        """Addresses matter only for the bases that `may_lose_name`."""
        self._setting = setting
        self._unit = setting.unit
        self._tokens = setting.unit.tokens
        self._overloads = overloads
        self._may_lose_name = may_lose_name
        self._by_name: dict[str, list[Overload]] = defaultdict(list)
        for overload in overloads:
            self._by_name[overload.name].append(overload)
        self._mentions = cache(self._mentions_named)
        self._functions = cache(self._functions_named)
        self._uses_for = cache(self._find_uses_for)
        self.has_compiler = setting.of_pass.examine is not None

    def mentions(self, overload: Overload) -> list[FamilyMention]:
        return self._mentions(overload.name)

    def _mentions_named(self, name: str) -> list[FamilyMention]:
        """The `(` of a dispatched call stands for the name of a functor's operator."""
        tokens, family = self._tokens, self._by_name[name][0].family
        dispatched = self._setting.dispatched_calls if name == "operator()" else ()
        openings = (at for at in dispatched if tokens.words[at] == "(" and "operator" not in tokens.words[at - 4 : at])
        unspelled = [FamilyMention(at, tokens.starts[at], tokens.starts[at], True) for at in openings]
        return mentions_of(self._unit, family) + unspelled

    def reached_by(self, overload: Overload, mention: FamilyMention) -> set[Overload | None]:
        """The functions of its name that a call gets in the instances of its template. None has no variants."""
        reported = self._uses_for(overload).at_mentions.get(mention.token, ())
        return {found for found in reported if not found or found.name == overload.name}

    def is_call_of(self, overload: Overload, mention: FamilyMention) -> bool:
        """Whether a call gets this function, and no other unless it is dispatched."""
        unit, tokens, uses = self._unit, self._tokens, self._uses_for(overload)
        if is_cleanup(tokens, mention.token):
            return True
        if overload in uses.unmarked:
            raise Obstacle("the compiler does not say where it is called")
        functions = self.reached_by(overload, mention)
        is_in_template, (file, line, _) = may_be_in_template(unit, mention.token), tokens.location(mention.token)
        is_silence_doubtful = not functions and is_in_template and local_at(unit, mention.token) is None
        if is_silence_doubtful and (uses.is_incomplete or self._may_choose_template(overload, mention)):
            raise Obstacle(f"the compiler does not say what the call at {file}:{line} calls")
        # The standard library's functions carry no mark.
        has_rivals = len(functions) > 1 and mention.token not in self._setting.dispatched_calls
        is_shared = has_rivals or (is_in_template and self._may_reach_library(overload, mention))
        if overload in functions and is_shared:
            raise Obstacle(f"the call at {file}:{line} may reach other functions too")
        return overload in functions

    def _may_reach_library(self, overload: Overload, mention: FamilyMention) -> bool:
        """`blas::copy(p)` cannot mean `std::copy`, unless `blas` imports it."""
        unit, tokens, scope = self._unit, self._tokens, overload.items[0].scope
        if overload.name not in tokens.standard_functions:
            return False
        is_qualified = bool(scope) and tokens.words[mention.token - 2 : mention.token] == [scope[-1], "::"]
        caller = unit.item_at(mention.token)
        if caller and self._is_declared_in_block(overload, mention, caller):
            return False
        if not is_qualified or not caller or "std" in scope or may_be_own_name(tokens, caller, scope[-1]):
            return True
        imports = (item for item in unit.all_items if scope[-1] in item.scope and tokens.words[item.start] == "using")
        return any({"namespace", overload.name} & tokens.mentions(item.start, item.last) for item in imports)

    def _is_declared_in_block(self, overload: Overload, mention: FamilyMention, caller: Item) -> bool:
        """Such a declaration hides all outer ones, and turns off argument-dependent lookup."""
        tokens, words = self._tokens, self._tokens.words
        if words[mention.token - 1] in ("::", ".", "->"):
            return False
        if not any(variant.block and mention.token in variant.block for variant in overload.variants):
            return False
        imports = (index for index in range(caller.body, mention.token) if words[index] == "using")
        return not any(overload.name in words[index : statement_end(tokens, index)] for index in imports)

    def _may_choose_template(self, overload: Overload, mention: FamilyMention) -> bool:
        """No compiler reports a call that it evaluates only to choose among templates, as in `enable_if<f()>`."""
        caller = self._unit.item_at(mention.token)
        is_in_body = caller is not None and 0 <= caller.body < mention.token
        return not is_in_body and any(item.specifiers & CONSTANT_WORDS for item in overload.items)

    def implicit_calls(self, overload: Overload) -> Iterator[tuple[str, list[int]]]:
        """Each line with a call that does not spell the name, and its tokens. A standard header's line has none."""
        tokens, dialect = self._tokens, self._unit.dialect
        # The standard library calls a user's functions too, as it does `swap`.
        may_have_any = overload.is_called_by_the_language or overload.name in tokens.standard_functions
        if not tokens.cxx or not self.has_compiler or not may_have_any:
            return
        for file, line in sorted(self._uses_for(overload).elsewhere.get(overload, ())):
            places = list(tokens.on_line(file, line))
            is_standard = not places and is_inside(file, [*dialect.standard_folders, *dialect.own_folders])
            # Any other report is of an address, which GCC misplaces.
            if overload.is_called_by_the_language or is_standard:
                yield f"{file}:{line}", places

    def addresses(self, overload: Overload) -> dict[FamilyMention, set[Overload | None]]:
        """The mentions that take its address, each with all that it means. None is a function with no variants."""
        suspects = self._suspects(overload)
        if not suspects:
            return {}
        # No compiler reports the address of a specialisation as its own, or that of an `overloadable` C function.
        is_overloadable = not self._tokens.cxx and has_overloads(self._tokens, overload.family)
        if overload.items[0].is_specialization or is_overloadable or overload.name in self._addresses.doubtful:
            raise Obstacle("the compiler does not say where its address is taken")
        meant = {mention: self._addresses.at_mentions.get(mention.token, set()) for mention in suspects}
        return {
            mention: {found for found in functions if not found or found.name == overload.name}
            for mention, functions in meant.items()
            if overload in functions
        }

    def _suspects(self, overload: Overload) -> list[FamilyMention]:
        if not self.has_compiler or not self._may_lose_name(overload):
            return []
        other_names = ("struct", "union", "enum", "goto", *(() if overload.is_member else (".", "->")))
        uncalled = (mention for mention in self.mentions(overload) if not mention.is_called)
        return [mention for mention in uncalled if self._tokens.words[mention.token - 1] not in other_names]

    @cached_property
    def _addresses(self) -> AddressAnswers:
        if self._setting.of_pass.compiler_locates_addresses:
            return AddressAnswers(
                self._all_uses.at_mentions, {found.name for found in self._all_uses.unmarked if found}
            )
        asked = [overload for overload in self._overloads if self._suspects(overload)]
        mentions = {overload.name: self.mentions(overload) for overload in asked}
        return find_addresses(self._setting, self._overloads, asked, mentions)

    def _functions_named(self, name: str) -> dict[Item, Overload | None]:
        return functions_by_item(self._tokens, self._by_name[name][0].family, self._by_name[name])

    @cached_property
    def _all_uses(self) -> Uses:
        marked = {item: function for name in self._by_name for item, function in self._functions(name).items()}
        return find_uses(self._setting, self._overloads, marked, {name: self._mentions(name) for name in self._by_name})

    def _find_uses_for(self, overload: Overload) -> Uses:
        """GCC 16 reports one use at each place. So where a template may reach rivals, each side is asked alone."""
        functions = self._functions(overload.name)
        own = {item: found for item, found in functions.items() if found is overload}
        rivals = {item: found for item, found in functions.items() if found is not overload}
        if self._setting.of_pass.compiler_locates_addresses or not rivals:
            return self._all_uses
        if not any(may_be_in_template(self._unit, mention.token) for mention in self.mentions(overload)):
            return self._all_uses
        mentions = {overload.name: self.mentions(overload)}
        mine, theirs = (find_uses(self._setting, self._overloads, marked, mentions) for marked in (own, rivals))
        places = mine.at_mentions.keys() | theirs.at_mentions.keys()
        return mine._replace(at_mentions={at: mine.at_mentions[at] | theirs.at_mentions[at] for at in places})
