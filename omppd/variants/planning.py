"""For each function, the way by which its calls reach their variants and its address stays the base's.

Calls can be implicit, but an address is always spelled. So the first choice is a front, which the compiler finds for
every call, and only the mentions that call nothing need a question. Where a front cannot be had, the base keeps its
name and each call is sent on by itself.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import cache, cached_property
from typing import NamedTuple

from omppd.diagnostics import reject
from omppd.syntax.calls import is_cleanup, local_at, may_be_in_template
from omppd.syntax.heads import CONSTANT_WORDS, Head
from omppd.syntax.outline import Item
from omppd.text import is_inside
from omppd.variants.call_sites import can_call_directly
from omppd.variants.choices import BASE, Chain, Choice, chain_at, reaches_base
from omppd.variants.editor import is_private
from omppd.variants.forwarders import can_forward, may_move_argument
from omppd.variants.fronts import has_static_local, is_global_template, must_keep_linkage, winner_in_place
from omppd.variants.handing_over import calls_that_escape, is_taken_by_every_release, needs_the_compiler
from omppd.variants.mentions import Mention, mentions_of
from omppd.variants.overloads import Overload, has_overloads, is_instantiation
from omppd.variants.questions.addresses import Addresses, find_addresses
from omppd.variants.questions.symbols import find_symbols
from omppd.variants.questions.uses import Uses, find_uses, functions_by_item
from omppd.variants.setting import Setting


class Way(Enum):
    FRONT = auto()  # what most calls get takes the name
    CALL_SITES = auto()  # the base keeps the name
    COMPILER = auto()  # its own `declare variant`


class Plan(NamedTuple):
    overload: Overload
    way: Way
    usual: Chain = BASE  # what the name leads to
    calls: Sequence[tuple[Mention, Chain]] = ()  # that get something else
    addresses: Sequence[Mention] = ()  # that must be changed to name the base
    symbol: str = ""  # that a renamed base must keep

    @property
    def is_base_used(self) -> bool:
        return bool(self.addresses) or any(map(reaches_base, [self.usual, *(chain for _, chain in self.calls)]))


class _Obstacle(Exception):
    """Why a way cannot be taken, as the end of a sentence."""


def plan_all(setting: Setting, overloads: Sequence[Overload]) -> list[Plan]:
    planner = _Planner(setting, overloads)
    plans = list(map(planner.plan, overloads))
    planner.check_shared_addresses(plans)
    return list(_with_symbols(setting, plans))


class _Planner:
    def __init__(self, setting: Setting, overloads: Sequence[Overload]) -> None:
        self._setting = setting
        self._tokens = setting.unit.tokens
        self._overloads = overloads
        self._families = {overload.name: overload.family for overload in overloads}
        self._mentions = cache(lambda name: mentions_of(setting.unit, self._families[name]))
        self._usual = cache(self._usual_chain)
        self._uses_of = cache(self._ask_for_uses)

    def plan(self, overload: Overload) -> Plan:
        self._check_kind(overload)
        if needs_the_compiler(self._setting, overload):
            return self._by_compiler(overload, "it has a variant for 'simd' or 'dispatch'")
        ways = [self._by_front, self._by_call_sites]
        if self._usual(overload) == BASE:
            ways = [self._by_call_sites]
        elif self._is_front_second_best(overload):
            ways.reverse()
        obstacles, flawed = [], []
        for way in ways:
            try:
                plan = way(overload)
            except _Obstacle as obstacle:
                obstacles.append(str(obstacle))
                continue
            if not self._may_move_argument(plan) and not self._adds_member_that_no_unit_defines(overload):
                return plan
            flawed.append(plan)
        if flawed and (not is_taken_by_every_release(self._setting, overload) or self._escaping(overload)):
            # Forwarders refuse any argument whose move could be noticed, and the linker any member that is missing.
            return flawed[0]
        return self._by_compiler(overload, [*obstacles, "an argument would be moved once more"][0])

    def _adds_member_that_no_unit_defines(self, overload: Overload) -> bool:
        """A library that the plain compiler built may hold the instances of a class, with no member of omppd's."""
        if not overload.is_member or not all(variant.is_plain for variant in overload.variants):
            return False
        instantiations = (item for item in self._setting.unit.items if is_instantiation(self._tokens, item))
        return any(overload.items[0].scope[-1] in self._tokens.words[item.start : item.last] for item in instantiations)

    def _may_move_argument(self, plan: Plan) -> bool:
        tokens, overload = self._tokens, plan.overload
        has_forwarder = plan.way is Way.FRONT and not winner_in_place(tokens, plan.usual)
        is_forwarded = any(not can_call_directly(self._setting.unit, overload, *call) for call in plan.calls)
        return (has_forwarder or is_forwarded) and may_move_argument(self._setting.unit, overload)

    def _check_kind(self, overload: Overload) -> None:
        """The specification allows these no variants. With no base, a region just holds one target's own."""
        if overload.name.startswith(("operator new", "operator delete")) and not overload.is_member:
            text = f"the whole program shares the global '{overload.name}', so a unit cannot give it a variant"
            location = self._tokens.location(overload.variants[0].declared_at)
            raise reject("unsupported", text, location, "let it call a function that has the variants")
        for item in overload.bases if overload.is_member else ():
            head = self._tokens.words[item.start : item.head_stop]
            is_special = item.name == item.scope[-1] or head[-2:] == ["=", "default"]
            if is_special or not {"virtual", "override", "final"}.isdisjoint(head):
                text = "a constructor, a destructor or a virtual or defaulted function cannot have a variant"
                location = self._tokens.location(overload.variants[0].declared_at)
                raise reject("unsupported", text, location, "let it call a function that has the variants")

    def _has_base(self, overload: Overload) -> bool:
        """Whether there is, or another unit may have, a function besides the variants for an address to mean."""
        if overload.base_definition:
            return True
        selectors = {variant.selector for variant in overload.variants if not variant.is_plain}
        is_own = all(self._is_own(variant.item) and not variant.is_plain for variant in overload.variants)
        # A region may hold prototypes of its own functions.
        prototypes = [
            item for item in overload.bases if not is_own or self._setting.region_at(item.start) not in selectors
        ]
        if any("static" in item.specifiers for item in overload.bases) and not overload.is_member:
            return False
        return bool(prototypes) or not (is_own or overload.is_member)

    def _is_own(self, item: Item) -> bool:
        return is_private(item) if self._tokens.cxx else "static" in item.specifiers

    def _is_ordinary(self, overload: Overload) -> bool:
        """A `static` function or a member that one region alone defines is no variant of anything."""
        (only, *others), is_local = overload.variants, "static" in overload.items[0].specifiers or overload.is_member
        return not others and not only.is_plain and is_local and not self._has_base(overload)

    def _usual_chain(self, overload: Overload) -> Chain:
        return self._chain_at(overload, self._tokens.count)

    def _chain_at(self, overload: Overload, index: int) -> Chain:
        if self._is_ordinary(overload):
            return (Choice(overload.variants[0]),)
        return chain_at(self._setting, overload, index)

    def _is_front_second_best(self, overload: Overload) -> bool:
        """A front would be right for every call here, but might cost a move, or change what the base is known by."""
        tokens, usual = self._tokens, self._usual(overload)
        if not tokens.cxx or not self._setting.of_pass.examine:
            return False
        winner = winner_in_place(tokens, usual)
        if not winner and may_move_argument(self._setting.unit, overload):
            return True
        if not overload.bases:
            return False
        definition = overload.base_definition
        if any(item.is_specialization or is_instantiation(tokens, item) for item in overload.sequels):
            return True
        if winner and is_global_template(overload) and must_keep_linkage(tokens, overload, winner):
            return True
        may_be_used = reaches_base(usual) or not all(mention.is_called for mention in self._mentions(overload.name))
        if not definition:
            return overload.bases[0].is_template and may_be_used and self._has_base(overload)
        # A function that it calls may ask for its caller's name in a default argument.
        if "__PRETTY_FUNCTION__" in tokens.words[definition.body : definition.last] or self._asks_for_callers:
            return may_be_used or not is_private(definition)
        # A renamed member keeps no symbol if its class defines it, and a renamed template none at all.
        is_shared = definition.is_inline or definition.is_template
        is_plain_member = overload.is_member and all(variant.is_plain for variant in overload.variants)
        return may_be_used and is_shared and (is_plain_member or has_static_local(tokens, definition))

    @cached_property
    def _asks_for_callers(self) -> bool:
        return not {"__builtin_FUNCTION", "source_location"}.isdisjoint(self._tokens.words)

    def _by_front(self, overload: Overload) -> Plan:
        usual = self._usual(overload)
        if not winner_in_place(self._tokens, usual) and not can_forward(self._tokens, overload):
            raise _Obstacle("its arguments cannot be passed on")
        if overload.doubtful:
            raise _Obstacle("a definition or specialisation of that name may be another overload's")
        return Plan(overload, Way.FRONT, usual, list(self._other_calls(overload, usual)), self._addresses(overload))

    def _by_call_sites(self, overload: Overload) -> Plan:
        return Plan(overload, Way.CALL_SITES, BASE, list(self._other_calls(overload, BASE)))

    def _by_compiler(self, overload: Overload, obstacle: str) -> Plan:
        if escaping := self._escaping(overload):
            text = f"omppd cannot make every call of '{overload.name}' reach its variant: {obstacle}, and {escaping}"
            location = self._tokens.location(overload.variants[0].declared_at)
            raise reject("unsupported", text, location, "call it by a name that no other function has")
        return Plan(overload, Way.COMPILER)

    def _escaping(self, overload: Overload) -> str:
        is_implicit = overload.is_called_by_the_language and bool(self._setting.of_pass.examine)
        has_implicit_calls = is_implicit and overload in self._uses_for(overload).elsewhere
        return calls_that_escape(self._setting, overload, self._mentions(overload.name), has_implicit_calls)

    def _other_calls(self, overload: Overload, usual: Chain) -> Iterator[tuple[Mention, Chain]]:
        """The calls that get something else than the name leads to."""
        is_uniform = all(self._chain_at(overload, place) == usual for place in self._setting.places)
        if is_uniform or not self._setting.of_pass.examine:
            return
        called = [mention for mention in self._mentions(overload.name) if mention.is_called]
        chains = {mention: self._chain_at(overload, mention.token) for mention in called}
        if self._may_be_called_implicitly(overload):
            self._check_implicit_calls(overload, usual)
        for mention, chain in chains.items():
            if chain != usual and self._is_call_of(overload, mention):
                if not can_forward(self._tokens, overload) and not can_call_directly(
                    self._setting.unit, overload, mention, chain
                ):
                    raise _Obstacle("its arguments cannot be passed on")
                yield mention, chain

    def _may_be_called_implicitly(self, overload: Overload) -> bool:
        """The standard library calls a user's functions too, as it does `swap`."""
        return self._tokens.cxx and (
            overload.is_called_by_the_language or overload.name in self._tokens.standard_functions
        )

    def _check_implicit_calls(self, overload: Overload, usual: Chain) -> None:
        tokens, dialect = self._tokens, self._setting.unit.dialect
        for file, line in self._uses_for(overload).elsewhere.get(overload, ()):
            places = list(tokens.on_line(file, line))
            is_standard = not places and is_inside(file, [*dialect.standard_folders, *dialect.own_folders])
            # Any other report is of an address, which some compilers misplace.
            if (overload.is_called_by_the_language or is_standard) and any(
                self._chain_at(overload, at) != usual for at in places or [tokens.count]
            ):
                raise _Obstacle(f"the call at {file}:{line} does not spell its name")

    def _is_call_of(self, overload: Overload, mention: Mention) -> bool:
        unit, tokens, uses = self._setting.unit, self._tokens, self._uses_for(overload)
        if is_cleanup(tokens, mention.token):
            return True
        if overload in uses.unmarked:
            raise _Obstacle("the compiler does not say where it is called")
        reported = uses.at_mentions.get(mention.token, ())
        functions = {found for found in reported if not found or found.name == overload.name}
        is_in_template, (file, line, _) = may_be_in_template(unit, mention.token), tokens.location(mention.token)
        is_silence_doubtful = not functions and is_in_template and local_at(unit, mention.token) is None
        if is_silence_doubtful and (uses.is_incomplete or self._may_choose_template(overload, mention)):
            raise _Obstacle(f"the compiler does not say what the call at {file}:{line} calls")
        # The standard library's functions carry no mark.
        is_shared = len(functions) > 1 or (is_in_template and overload.name in tokens.standard_functions)
        if overload in functions and is_shared:
            raise _Obstacle(f"the call at {file}:{line} may reach other functions too")
        return overload in functions

    def _may_choose_template(self, overload: Overload, mention: Mention) -> bool:
        """No compiler reports a call that it evaluates only to choose among templates, as in `enable_if<f()>`."""
        caller = self._setting.unit.item_at(mention.token)
        is_in_body = caller is not None and 0 <= caller.body < mention.token
        return not is_in_body and any(item.specifiers & CONSTANT_WORDS for item in overload.items)

    def _uses_for(self, overload: Overload) -> Uses:
        """GCC 16 reports one use at each place, so a place in a template needs a question for each side."""
        is_in_template = any(
            may_be_in_template(self._setting.unit, found.token) for found in self._mentions(overload.name)
        )
        has_rivals = any(found is not overload for item, found in self._functions.items() if item.name == overload.name)
        if self._setting.of_pass.compiler_locates_addresses or not (is_in_template and has_rivals):
            return self._uses_of(None, True)
        own, others = self._uses_of(overload, True), self._uses_of(overload, False)
        places = own.at_mentions.keys() | others.at_mentions.keys()
        return own._replace(at_mentions={at: own.at_mentions[at] | others.at_mentions[at] for at in places})

    @cached_property
    def _functions(self) -> dict[Item, Overload | None]:
        found: dict[Item, Overload | None] = {}
        for family in self._families.values():
            of_family = [overload for overload in self._overloads if overload.family is family]
            found |= functions_by_item(self._tokens, family, of_family)
        return found

    def _ask_for_uses(self, chosen: Overload | None, is_marked: bool) -> Uses:
        """With every function marked; or `chosen` alone; or all but that."""
        marked = {
            item: found for item, found in self._functions.items() if not chosen or (found is chosen) == is_marked
        }
        return find_uses(
            self._setting, self._overloads, marked, {name: self._mentions(name) for name in self._families}
        )

    def _suspects(self, overload: Overload) -> list[Mention]:
        """The mentions that may take the address of a function whose name goes to a front."""
        if self._usual(overload) == BASE or not self._has_base(overload) or not self._setting.of_pass.examine:
            return []
        other_names = ("struct", "union", "enum", "goto", *(() if overload.is_member else (".", "->")))
        uncalled = (mention for mention in self._mentions(overload.name) if not mention.is_called)
        return [mention for mention in uncalled if self._tokens.words[mention.token - 1] not in other_names]

    @cached_property
    def _all_addresses(self) -> Addresses:
        if self._setting.of_pass.compiler_locates_addresses:
            uses = self._uses_of(None, True)
            return Addresses(uses.at_mentions, {overload.name for overload in uses.unmarked if overload})
        asked = [overload for overload in self._overloads if self._suspects(overload)]
        mentions = {overload.name: self._mentions(overload.name) for overload in asked}
        return find_addresses(self._setting, self._overloads, asked, mentions)

    def _addresses(self, overload: Overload) -> list[Mention]:
        suspects = self._suspects(overload)
        if not suspects:
            return []
        # No compiler reports the address of a specialisation as its own, or that of an `overloadable` C function.
        is_unreported = overload.items[0].is_specialization or (
            not self._tokens.cxx and has_overloads(self._tokens, overload.family)
        )
        if is_unreported or overload.name in self._all_addresses.doubtful:
            raise _Obstacle("the compiler does not say where its address is taken")
        addresses = []
        for mention in suspects:
            functions = self._all_addresses.at_mentions.get(mention.token, set())
            if overload in functions and any(not other or self._usual(other) == BASE for other in functions):
                raise _Obstacle("one mention of it takes the addresses of other functions too")
            addresses += [mention] if overload in functions else []
        return addresses

    def check_shared_addresses(self, plans: Sequence[Plan]) -> None:
        """A mention that means several functions is renamed for all of them or for none."""
        renamed = {plan.overload for plan in plans if plan.way is Way.FRONT}
        for plan in plans:
            for mention in plan.addresses:
                meant = self._all_addresses.at_mentions[mention.token]
                if any(other and other.name == plan.overload.name and other not in renamed for other in meant):
                    text = f"omppd cannot give this address of '{plan.overload.name}' the base of every overload"
                    way_out = "take the address outside the template"
                    raise reject("unsupported", text, self._tokens.location(mention.token), way_out)


def _with_symbols(setting: Setting, plans: Sequence[Plan]) -> Iterator[Plan]:
    tokens = setting.unit.tokens
    labelled = [plan.overload for plan in plans if plan.way is Way.FRONT and _needs_symbol(setting, plan)]
    mangled = [found for found in labelled if has_overloads(tokens, found.family) and not found.has_c_linkage]
    symbols = {overload: overload.name for overload in labelled if overload not in mangled}
    if mangled and setting.of_pass.examine:
        symbols |= find_symbols(setting, [plan.overload for plan in plans], mangled)
    return (plan._replace(symbol=symbols.get(plan.overload, "")) for plan in plans)


def _needs_symbol(setting: Setting, plan: Plan) -> bool:
    """Whether other units know the base by its symbol, and this one defines or uses it."""
    overload, tokens = plan.overload, setting.unit.tokens
    if not has_overloads(tokens, overload.family) or overload.has_c_linkage:
        return True
    items, definition = overload.bases or overload.items, overload.base_definition
    is_local = any("static" in item.specifiers for item in overload.bases) and not overload.is_member
    if is_local or "" in items[0].scope or (items[0].is_template and not items[0].is_specialization):
        return False
    if Head(tokens, items[0]).is_template:
        return False
    if definition and definition.is_inline:
        # Each unit has its own copy, but all must agree on its address.
        return bool(plan.addresses) and not definition.owner
    return bool(definition) or plan.is_base_used
