"""What a call of a function gets at one place."""

from collections.abc import Sequence
from typing import NamedTuple

from omppd.openmp import simd
from omppd.openmp.directive import split_outside_brackets
from omppd.openmp.model import Selector
from omppd.openmp.scoring import Ranked, tried
from omppd.support.diagnostics import reject
from omppd.syntax.bodies.calls import arguments_of
from omppd.syntax.declarators import list_entries
from omppd.syntax.heads import Head
from omppd.syntax.tokens import Tokens
from omppd.variants.families import NEVER, Variant
from omppd.variants.overloads import Overload
from omppd.variants.setting import DEVICE_ADDRESS, Setting


class Choice(NamedTuple):
    variant: Variant | None  # None for the base
    test: str = ""  # an expression that must hold at run time
    device_pointers: frozenset[int] = frozenset()  # the positions of the arguments that become the device's addresses
    reads_loop: bool = False  # the test has names of the caller's
    on_device: frozenset[int] = frozenset()  # those of `device_pointers` that may be such addresses already

    def converter(self, position: int) -> str:
        """The function that gives one of `device_pointers` its value."""
        return DEVICE_ADDRESS + ("_if_mapped" if position in self.on_device else "")


# In the order tried. The last has no test.
Chain = tuple[Choice, ...]
BASE: Chain = (Choice(None),)


def rank_variants(setting: Setting, variants: Sequence[Variant], index: int) -> list[Ranked]:
    """For a call at this token."""
    selectors = (
        NEVER if variant.block and index not in variant.block else _selector_for_call(setting, variant, index)
        for variant in variants
    )
    return setting.rank_at(index, list(selectors))


def _selector_for_call(setting: Setting, variant: Variant, index: int) -> Selector:
    """The properties of `simd` name the base's parameters, and a loop or a clone knows only the arguments."""
    selector, tokens = variant.settled_selector(setting), setting.unit.tokens
    if not selector.simd_properties or not variant.is_plain or tokens.words[index] != variant.item.name:
        return selector
    if (opening := arguments_of(setting.unit, index)) < 0:
        return selector
    arguments = list_entries(tokens, opening + 1, tokens.partner[opening])
    names = {
        tokens.words[parameter.name]: tokens.words[first] if stop == first + 1 else f"omppd_{position}"
        for position, (parameter, (first, _, stop)) in enumerate(
            zip(Head(tokens, variant.item).parameters, arguments, strict=False)
        )
        if parameter.name >= 0
    }
    properties = tuple(map(str, simd.renamed(simd.clauses_of(selector.simd_properties), names)))
    return Selector(trait._replace(properties=properties) if trait.name == "simd" else trait for trait in selector)


def device_pointers(tokens: Tokens, variant: Variant) -> frozenset[int]:
    """The positions of the parameters that `adjust_args` lists for `need_device_ptr`."""
    location, positions = tokens.location(variant.declared_at), set()
    for clause in variant.argument_clauses:
        operation, *listed = split_outside_brackets(clause.argument or "", ":")
        if clause.name != "adjust_args" or operation == "need_device_addr":
            continue
        if operation not in ("nothing", "need_device_ptr") or len(listed) != 1:
            raise reject("bad-selector", "write adjust_args(need_device_ptr: LIST) or (nothing: LIST)", location)
        if "dispatch" not in variant.selector.constructs:
            raise reject("bad-selector", "'adjust_args' needs construct={dispatch} in the selector", location)
        parameters = Head(tokens, variant.item).parameters
        known = {str(position + 1): position for position in range(len(parameters))}
        known |= {tokens.words[found.name]: position for position, found in enumerate(parameters) if found.name >= 0}
        for name in split_outside_brackets(listed[0], ","):
            if name not in known:
                raise reject("bad-selector", f"'{name}' is no parameter of '{variant.item.name}'", location)
            if operation == "need_device_ptr":
                positions.add(known[name])
    return frozenset(positions)


def chain_at(setting: Setting, overload: Overload, index: int) -> Chain:
    choices, tokens, call = [], setting.unit.tokens, setting.dispatched_calls.get(index)
    if call and call.wants_base and _may_be_callee(tokens, overload, index):
        return BASE
    for ranked in tried(rank_variants(setting, overload.variants, index)):
        test = setting.condition_at(index, ranked)
        if test is not None:
            variant = overload.variants[ranked.position]
            adjusted = device_pointers(tokens, variant) if call else frozenset()
            on_device = adjusted & call.on_device if call else frozenset()
            choices.append(Choice(variant, test, adjusted, ranked.match.reads_loop, on_device))
        if test == "":
            return tuple(choices)
    return (*choices, *BASE)


def _may_be_callee(tokens: Tokens, overload: Overload, index: int) -> bool:
    if tokens.words[index] == "(":
        return overload.name == "operator()"
    return tokens.words[index] == tokens.words[overload.items[0].name_at]


def reaches_base(chain: Chain) -> bool:
    return chain[-1].variant is None
