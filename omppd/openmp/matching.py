"""Whether a selector fits a context."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from omppd.openmp import simd
from omppd.openmp.directive import Clause, Directive
from omppd.openmp.expression import constant_value
from omppd.openmp.model import CONSTRUCTS, DEVICE_TRAITS, EXTENSIONS, REQUIREMENTS, BadSelector, Selector, Trait
from omppd.targets.target import Target


class Context(NamedTuple):
    target: Target
    compiler_vendor: str
    # Whether the compiler predefines a macro. Asked only for the isa of a host processor, since it costs a process.
    predefines: Callable[[str], bool]
    requirements: frozenset[str] = frozenset()  # clauses of the `requires` directives so far, without spaces
    constructs: tuple[str, ...] = ()  # outermost first
    simd_clauses: tuple[Clause, ...] = ()  # of the innermost `simd` among those

    def after(self, directive: Directive) -> "Context":
        """The context once `directive` has been read."""
        if directive.name != "requires":
            return self
        clauses = {"".join(str(clause).split()) for clause in directive.clauses}
        return self._replace(requirements=self.requirements | clauses)

    def has(self, trait: str, name: str) -> bool:
        target = self.target
        if trait == "kind":
            return name == "any" or name in target.kinds
        if trait == "arch":
            return name in target.archs
        if trait == "isa":
            macro = dict(target.isa_macros).get(name)
            return name in target.isas or (macro is not None and self.predefines(macro))
        if trait == "vendor":
            return name == self.compiler_vendor or name in target.vendors
        if trait == "requires":
            return name in self.requirements
        if trait == "atomic_default_mem_order":
            orders = [clause for clause in self.requirements if clause.startswith(trait)]
            return f"{trait}({name})" in orders if orders else name == "relaxed"
        return False


class Match(NamedTuple):
    """A selector that holds if these parts, which only the running program can judge, hold too."""

    condition: str = ""  # an expression in the source's language
    target_device: tuple[Trait, ...] = ()
    is_constant: bool = False  # the condition is, in each instance of its template
    reads_loop: bool = False  # the condition names what only the `simd` loop around the call can see

    @property
    def is_static(self) -> bool:
        return not self.condition and not self.target_device


def property_verdicts(trait: Trait, context: Context) -> list[bool]:
    """Whether each item of a device or implementation trait holds."""
    if trait.name == "extension":
        return [False for name in trait.properties if name not in EXTENSIONS]
    is_in_wrong_set = (trait.set == "implementation") == (trait.name in DEVICE_TRAITS)
    if is_in_wrong_set or not trait.properties:
        # Only a bare requirement, such as `implementation={unified_address}`, can hold then.
        return [trait.set == "implementation" and trait.name in REQUIREMENTS and trait.name in context.requirements]
    verdicts = [context.has(trait.name, name) for name in trait.properties]
    # Even under match_any and match_none, an isa list is one item.
    return [all(verdicts)] if trait.name == "isa" else verdicts


def _holds(mode: str, verdicts: list[bool]) -> bool:
    if mode == "match_any":
        return any(verdicts)
    return not any(verdicts) if mode == "match_none" else all(verdicts)


def _static_verdicts(selector: Selector, context: Context) -> list[bool]:
    traits = selector.in_set("device", "implementation")
    return [verdict for trait in traits for verdict in property_verdicts(trait, context)]


def keeps_region(selector: Selector, context: Context) -> bool:
    """Only the device and implementation sets can elide a region."""
    verdicts = _static_verdicts(selector, context)
    # Under match_any, a selector with only traits of other sets may yet match at a call.
    is_left_to_calls = not verdicts and len(selector) > 1
    return _holds(selector.match_mode, verdicts) or is_left_to_calls


def construct_positions(wanted: Sequence[str], constructs: Sequence[str]) -> list[int] | None:
    """Where each of `wanted` stands in `constructs`, in order. The rightmost places count, which score best."""
    positions, index = [], len(constructs)
    for name in reversed(wanted):
        index -= 1
        while index >= 0 and constructs[index] != name:
            index -= 1
        if index < 0 or name not in CONSTRUCTS:
            return None
        positions.append(index)
    return positions


def match(selector: Selector, context: Context) -> Match | None:
    verdicts = _static_verdicts(selector, context)
    lengths = None
    if selector.constructs:
        if construct_positions(selector.constructs, context.constructs) is not None:
            lengths = simd.fit(simd.clauses_of(selector.simd_properties), context.simd_clauses)
        verdicts.append(lengths is not None)
    condition = ""
    for trait in selector.in_set("user"):
        value = constant_value(trait.properties[0]) if trait.name == "condition" else 0
        if value is None:
            condition = trait.properties[0]
        else:
            verdicts.append(value != 0)
    mode, target_device = selector.match_mode, tuple(selector.in_set("target_device"))
    holds = _holds(mode, verdicts)
    if lengths and mode != "match_all":
        raise BadSelector(f"omppd cannot test {lengths} under {mode}")
    if lengths and holds:
        reads_loop = any(constant_value(number) is None for number in simd.numbers_in(context.simd_clauses))
        return Match(f"{lengths} && ({condition or 1})", target_device, reads_loop=reads_loop)
    if mode == "match_any":
        if holds:
            return Match(target_device=target_device)
        return Match(condition, target_device) if condition else None
    if not holds:
        return None
    return Match(f"!({condition})" if condition and mode == "match_none" else condition, target_device)
