"""For each function, the way by which its calls reach their variants and its address stays the base's.

Calls can be implicit, but an address is always spelled. So the first choice is a front, which the compiler finds for
every call, and only the mentions that call nothing need a question. Where a front cannot be had, the base keeps its
name and each call is sent on by itself. What neither can do goes to the compiler's own `declare variant`, or is
refused.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from types import MappingProxyType
from typing import NamedTuple

from omppd.support.diagnostics import Rejected, reject
from omppd.syntax.classes import is_virtual
from omppd.variants.bases import (
    has_base,
    is_mangled,
    is_ordinary,
    is_symbol_spelled,
    may_be_instantiated_elsewhere,
    needs_symbol,
    would_label_a_kernel,
    would_show_new_name,
)
from omppd.variants.choices import BASE, Chain, Choice, chain_at, device_pointers, reaches_base
from omppd.variants.mentions import FamilyMention
from omppd.variants.overloads import Overload, without_variants
from omppd.variants.questions.inquiry import Inquiry, Obstacle
from omppd.variants.questions.symbols import find_symbols
from omppd.variants.questions.uses import may_be_template_argument
from omppd.variants.rewriting.call_sites import can_call_directly, can_share_call
from omppd.variants.rewriting.forwarders import can_forward, may_move_argument
from omppd.variants.rewriting.fronts import is_global_template, must_keep_linkage, winner_in_place
from omppd.variants.rewriting.handing_over import (
    calls_that_escape,
    differs_by_clone,
    is_taken_by_every_release,
    needs_the_compiler,
)
from omppd.variants.setting import Setting


class Way(Enum):
    FRONT = auto()  # what most calls get takes the name
    CALL_SITES = auto()  # the base keeps the name
    COMPILER = auto()  # its own `declare variant`


class OverloadPlan(NamedTuple):
    overload: Overload
    way: Way
    usual: Chain = BASE  # what the name leads to
    calls: Sequence[tuple[FamilyMention, Chain]] = ()  # that get something else
    # The mentions that must be changed to name the base, each with all the functions that it means.
    addresses: Mapping[FamilyMention, set[Overload | None]] = MappingProxyType({})
    symbol: str = ""  # that a renamed base must keep
    # The calls in templates that reach its namesakes too. Each of those gives such a call a forwarder of one name.
    shared: frozenset[FamilyMention] = frozenset()

    @property
    def is_base_used(self) -> bool:
        return bool(self.addresses) or any(map(reaches_base, [self.usual, *(chain for _, chain in self.calls)]))


def plan_all(setting: Setting, overloads: Sequence[Overload]) -> list[OverloadPlan]:
    planner = _Planner(setting, overloads)
    plans = planner.with_shared_calls(list(map(planner.plan, overloads)))
    _check_shared_addresses(setting, plans)
    return _with_symbols(setting, plans)


def chain_of_call(setting: Setting, overload: Overload, index: int) -> Chain:
    if is_ordinary(setting, overload):
        return (Choice(overload.variants[0]),)
    return chain_at(setting, overload, index)


class _Planner:
    def __init__(self, setting: Setting, overloads: Sequence[Overload]) -> None:
        self._setting = setting
        self._overloads = overloads
        self._unit = setting.unit
        self._tokens = setting.unit.tokens
        self._usual = cache(lambda overload: self._chain_at(overload, self._tokens.count))
        self._inquiry = Inquiry(
            setting, overloads, lambda found: self._usual(found) != BASE and has_base(setting, found)
        )

    def plan(self, overload: Overload) -> OverloadPlan:
        if overload.variants[0].is_clone:
            return OverloadPlan(overload, Way.CALL_SITES, BASE, list(self._calls_of_clones(overload)))
        _check_kind(self._setting, overload)
        for variant in overload.variants:
            if not variant.needs_interop:
                device_pointers(self._tokens, variant)  # a mistake shows even if no call gets the variant
        if needs_the_compiler(self._setting, overload):
            return self._by_compiler(overload, "it needs 'append_args' or 'interop'")
        if differs_by_clone(self._setting, overload) and self._can_hand_over(overload):
            return OverloadPlan(overload, Way.COMPILER)
        ways = [self._by_front, self._by_call_sites]
        if self._usual(overload) == BASE:
            ways = [self._by_call_sites]
        elif self._is_front_second_best(overload):
            ways.reverse()
        obstacles, flawed = [], []
        for way in ways:
            try:
                plan = way(overload)
            except Obstacle as obstacle:
                obstacles.append(str(obstacle))
                continue
            if not self._is_flawed(plan):
                return plan
            flawed.append(plan)
        if flawed and not self._can_hand_over(overload):
            # Neither flaw is silent: a forwarder rejects a move that matters, and a missing member fails to link.
            return flawed[0]
        return self._by_compiler(overload, next(iter(obstacles), ""))

    def with_shared_calls(self, plans: list[OverloadPlan]) -> list[OverloadPlan]:
        """A call that one function sends elsewhere is sent on for all that it reaches."""
        by_overload, others = {plan.overload: plan for plan in plans}, cache(self._without_variants)
        dispatched = (call for plan in plans for call, _ in plan.calls if call.token in self._setting.dispatched_calls)
        for mention in dict.fromkeys(dispatched):
            sender = next(plan.overload for plan in plans if mention in dict(plan.calls))
            reached = self._inquiry.reached_by(sender, mention)
            if len(reached) < 2:
                continue
            # GCC 16 reports only one of a call's rivals. So each is asked, and any without variants may be one.
            namesakes = (plan.overload for plan in plans if plan.overload.name == sender.name)
            varied = [found for found in namesakes if found in self._inquiry.reached_by(found, mention)]
            plain = [found for found in others(sender.name) if None in reached or self._costs_nothing(found)]
            for overload in [*varied, *plain]:
                plan = by_overload.get(overload) or OverloadPlan(overload, Way.CALL_SITES)
                if plan.way is Way.COMPILER or not can_share_call(self._unit, overload):
                    file, line, _ = self._tokens.location(mention.token)
                    text = f"the call at {file}:{line} reaches several functions named '{sender.name}'"
                    text += ", and omppd cannot pass it on to each"
                    raise _refusal(self._setting, sender, text, "call it by a name that no other function has")
                chain = self._chain_at(overload, mention.token) if overload.variants else BASE
                calls = dict(plan.calls) | {mention: chain}
                by_overload[overload] = plan._replace(calls=list(calls.items()), shared=plan.shared | {mention})
        return list(by_overload.values())

    def _costs_nothing(self, overload: Overload) -> bool:
        return can_share_call(self._unit, overload) and not may_move_argument(self._unit, overload)

    def _without_variants(self, name: str) -> list[Overload]:
        varied = [overload for overload in self._overloads if overload.name == name]
        return without_variants(self._tokens, varied[0].family, varied)

    def _can_hand_over(self, overload: Overload) -> bool:
        return is_taken_by_every_release(self._setting, overload) and not self._escaping(overload)

    def _chain_at(self, overload: Overload, index: int) -> Chain:
        return chain_of_call(self._setting, overload, index)

    def _chain_of_mention(self, overload: Overload, mention: FamilyMention) -> Chain:
        """No forwarder can read its caller's length. A call of a clone, or in one, may do without that choice."""
        chain = self._chain_at(overload, mention.token)
        is_optional = overload.variants[0].is_clone or self._setting.is_in_clone(mention.token)
        if is_optional and not can_call_directly(self._unit, overload, mention, chain):
            return tuple(choice for choice in chain if not choice.reads_loop)
        return chain

    def _is_front_second_best(self, overload: Overload) -> bool:
        """A front would be right for every call here, but might cost a move, or change what a function is known by."""
        tokens, usual = self._tokens, self._usual(overload)
        if not self._inquiry.has_compiler:
            return False
        if would_label_a_kernel(tokens, overload) or is_symbol_spelled(tokens, overload):
            return True
        if not tokens.cxx:
            return False
        winner = winner_in_place(tokens, usual)
        if not winner and may_move_argument(self._unit, overload):
            return True
        becomes_static = (overload.bases and is_global_template(overload)) or overload.has_c_linkage
        if winner and becomes_static and must_keep_linkage(tokens, overload, winner):
            return True
        uncalled = [mention for mention in self._inquiry.mentions(overload) if not mention.is_called]
        # The symbol of `apply<f>` contains the name `f`, and an `asm` label on a renamed `f` cannot undo that.
        if has_base(self._setting, overload) and any(may_be_template_argument(tokens, found) for found in uncalled):
            return True
        return would_show_new_name(self._setting, overload, reaches_base(usual) or bool(uncalled))

    def _is_flawed(self, plan: OverloadPlan) -> bool:
        """Whether it has a forwarder that may move an argument once more, or that no unit may define."""
        unit, overload = self._unit, plan.overload
        has_forwarder = plan.way is Way.FRONT and not winner_in_place(unit.tokens, plan.usual)
        if not has_forwarder and all(can_call_directly(unit, overload, *call) for call in plan.calls):
            return False
        return may_move_argument(unit, overload) or (has_forwarder and may_be_instantiated_elsewhere(unit, overload))

    def _by_front(self, overload: Overload) -> OverloadPlan:
        usual = self._usual(overload)
        if not winner_in_place(self._tokens, usual) and not can_forward(self._tokens, overload):
            raise Obstacle("its arguments cannot be passed on")
        if overload.doubtful:
            file, line, _ = self._tokens.location(next(iter(overload.doubtful)).name_at)
            raise Obstacle(f"the declaration at {file}:{line} may be its own or another function's")
        addresses = self._inquiry.addresses(overload)
        if any(not other or self._usual(other) == BASE for meant in addresses.values() for other in meant):
            raise Obstacle("one mention of it takes the addresses of other functions too")
        return OverloadPlan(overload, Way.FRONT, usual, list(self._other_calls(overload, usual)), addresses)

    def _by_call_sites(self, overload: Overload) -> OverloadPlan:
        return OverloadPlan(overload, Way.CALL_SITES, BASE, list(self._other_calls(overload, BASE)))

    def _by_compiler(self, overload: Overload, obstacle: str) -> OverloadPlan:
        if escaping := self._escaping(overload):
            text = f"omppd cannot make every call of '{overload.name}' reach its variant: {obstacle}, and {escaping}"
            raise _refusal(self._setting, overload, text, "call it by a name that no other function has")
        return OverloadPlan(overload, Way.COMPILER)

    def _escaping(self, overload: Overload) -> str:
        has_implicit_calls = any(places for _, places in self._inquiry.implicit_calls(overload))
        return calls_that_escape(self._setting, overload, self._inquiry.mentions(overload), has_implicit_calls)

    def _other_calls(self, overload: Overload, usual: Chain) -> Iterator[tuple[FamilyMention, Chain]]:
        """The calls that get something else than the name leads to."""
        inquiry, tokens = self._inquiry, self._tokens
        places = self._setting.places
        if self._setting.asks_for_simd_properties:
            # They may be about a call's arguments.
            places = [*places, *overload.family.mentions]
        if not inquiry.has_compiler or all(self._chain_at(overload, place) == usual for place in places):
            return
        for line, places in inquiry.implicit_calls(overload):
            if any(self._chain_at(overload, place) != usual for place in places or [tokens.count]):
                raise Obstacle(f"the call at {line} does not spell its name")
        for mention in inquiry.mentions(overload):
            chain = self._chain_of_mention(overload, mention) if mention.is_called else usual
            if chain != usual and inquiry.is_call_of(overload, mention):
                if not can_forward(tokens, overload) and not can_call_directly(self._unit, overload, mention, chain):
                    raise Obstacle("its arguments cannot be passed on")
                yield mention, chain

    def _calls_of_clones(self, overload: Overload) -> Iterator[tuple[FamilyMention, Chain]]:
        """Those that can be sent to a clone at no risk. The rest stay with the scalar version, as any call may."""
        unit, inquiry = self._unit, self._inquiry
        for mention in inquiry.mentions(overload) if inquiry.has_compiler else ():
            is_declared = overload.is_member or mention.token > overload.items[0].name_at
            if not mention.is_called or not is_declared or mention.token in self._setting.dispatched_calls:
                continue
            chain = self._chain_of_mention(overload, mention)
            if may_move_argument(unit, overload) and not can_call_directly(unit, overload, mention, chain):
                continue
            with suppress(Obstacle):
                if chain != BASE and inquiry.is_call_of(overload, mention):
                    yield mention, chain


def _refusal(setting: Setting, overload: Overload, text: str, way_out: str) -> Rejected:
    return reject("unsupported", text, setting.unit.tokens.location(overload.variants[0].declared_at), way_out)


def _check_kind(setting: Setting, overload: Overload) -> None:
    """The specification allows some members no variants. With no base, a region just holds one target's own."""
    way_out = "let it call a function that has the variants"
    if overload.is_allocator and not overload.is_member:
        text = f"the whole program shares the global '{overload.name}', so a unit cannot give it a variant"
        raise _refusal(setting, overload, text, way_out)
    if not overload.is_member:
        return
    for item in overload.bases:
        head = setting.unit.tokens.words[item.start : item.head_stop]
        is_special = item.name == item.scope[-1] or head[-2:] == ["=", "default"]
        if is_special or is_virtual(setting.unit, item):
            text = "a constructor, a destructor or a virtual or defaulted function cannot have a variant"
            raise _refusal(setting, overload, text, way_out)


def _check_shared_addresses(setting: Setting, plans: Sequence[OverloadPlan]) -> None:
    """A mention that means several functions is renamed for all of them or for none."""
    renamed = {plan.overload for plan in plans if plan.way is Way.FRONT}
    for plan in plans:
        for mention, meant in plan.addresses.items():
            if not meant <= renamed:
                text = f"omppd cannot give this address of '{plan.overload.name}' the base of every overload"
                location = setting.unit.tokens.location(mention.token)
                raise reject("unsupported", text, location, "take the address outside the template")


def _with_symbols(setting: Setting, plans: Sequence[OverloadPlan]) -> list[OverloadPlan]:
    tokens = setting.unit.tokens
    labelled = [
        plan.overload
        for plan in plans
        if plan.way is Way.FRONT and needs_symbol(tokens, plan.overload, plan.is_base_used, bool(plan.addresses))
    ]
    mangled = [overload for overload in labelled if is_mangled(tokens, overload)]
    symbols = {overload: overload.name for overload in labelled if not is_mangled(tokens, overload)}
    if mangled and setting.of_pass.examine and setting.of_pass.will_be_compiled:
        symbols |= find_symbols(setting, [plan.overload for plan in plans], mangled)
    return [plan._replace(symbol=symbols.get(plan.overload, "")) for plan in plans]
