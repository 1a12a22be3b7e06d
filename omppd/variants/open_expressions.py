"""The expressions of selectors that may be constant, though they are more than literals. The compiler says which."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from omppd.openmp import simd
from omppd.openmp.expression import constant_value, free_names
from omppd.openmp.model import Selector
from omppd.support.patterns import lazy_pattern
from omppd.support.text import IDENTIFIER, Edit
from omppd.syntax.bodies.scopes import local_at, may_be_own_name
from omppd.syntax.declarators import TAGS
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed
from omppd.variants.directives.metadirectives import metadirectives_of, when_clauses
from omppd.variants.families import find_families
from omppd.variants.setting import Setting

_UNEVALUATED = lazy_pattern(r"sizeof|[aA]lignof|decltype|typeof|noexcept|requires|_Generic|__builtin|__is_|__has_")
# Its value is read, which is not so for the object of a call.
_OPERAND = lazy_pattern(rf"(?<![\w.$])(?<!->)(?<!::)({IDENTIFIER})(?![\w$])(?!\s*(?:[.(]|::))")
_NOT_VARIABLE = frozenset({"const", "constexpr", "typedef", "using", "template", "concept", *TAGS})


class SelectorPart(Enum):
    CONDITION = auto()
    SCORE = auto()
    LENGTH = auto()  # or an alignment, for the `simd` trait
    CAPTURED = auto()  # a local that another expression takes into a kernel


class OpenExpression(NamedTuple):
    token: int  # of its directive
    text: str
    part: SelectorPart
    is_in_code: bool  # else it is a variant's
    captured: frozenset[str] = frozenset()

    @property
    def names(self) -> frozenset[str]:
        return free_names(self.text)


def open_expressions(setting: Setting) -> list[OpenExpression]:
    found = dict.fromkeys([*_of_variants(setting), *_of_metadirectives(setting), *_of_simd_directives(setting)])
    return [
        each
        for each in found
        if constant_value(each.text) is None
        and not (each.part is SelectorPart.CONDITION and _reads_variable(setting, each))
    ]


def _parts(selector: Selector) -> Iterator[tuple[str, SelectorPart]]:
    for trait in selector:
        if trait.score:
            yield trait.score, SelectorPart.SCORE
        if trait.name == "condition" and trait.set == "user":
            yield trait.properties[0], SelectorPart.CONDITION
    yield from ((number, SelectorPart.LENGTH) for number in simd.numbers_in(simd.clauses_of(selector.simd_properties)))


def _of_variants(setting: Setting) -> Iterator[OpenExpression]:
    """Without those that can differ from call to call or from instance to instance, which a forwarder judges."""
    unit = setting.unit
    for family in find_families(setting):
        for variant in family.variants:
            token = variant.selector_at(setting)
            for text, part in _parts(variant.selector):
                names = free_names(text)
                is_local = variant.block and any(local_at(unit, variant.block.start, name) for name in names)
                if not is_local and names.isdisjoint(_own_names(unit, variant.item, variant.is_plain)):
                    yield OpenExpression(token, text, part, is_in_code=False)


def _own_names(unit: Parsed, function: Item, sees_parameters: bool) -> set[str]:
    tokens, names, owner = unit.tokens, {"this"}, function.owner
    head = Head(tokens, function)
    parameters = [*head.template_parameters, *head.parameters] if sees_parameters else []
    while owner and owner.is_template:
        parameters += Head(tokens, owner).template_parameters
        names.update(owner.declares, *(member.declares for member in owner.members))
        owner = owner.owner
    return names | {tokens.words[parameter.name] for parameter in parameters if parameter.name >= 0}


def _of_metadirectives(setting: Setting) -> Iterator[OpenExpression]:
    for index, directive in metadirectives_of(setting.unit).items():
        for selector, _ in when_clauses(setting, index, directive):
            for text, part in _parts(selector):
                found = OpenExpression(index, text, part, True, _captured(setting.unit, index, text))
                yield found
                if constant_value(text) is None and not _reads_variable(setting, found):
                    yield from (
                        OpenExpression(index, name, SelectorPart.CAPTURED, True) for name in sorted(found.captured)
                    )


def _of_simd_directives(setting: Setting) -> Iterator[OpenExpression]:
    tokens = setting.unit.tokens
    for index in tokens.pragmas if setting.asks_for_simd_properties else ():
        directive = tokens.directive(index)
        if directive and directive.governs_statement and "simd" in directive.words:
            yield from (
                OpenExpression(index, text, SelectorPart.LENGTH, True) for text in simd.numbers_in(directive.clauses)
            )
        elif (
            directive
            and directive.name == "declare simd"
            and (item := setting.unit.item_at(index))
            and index < item.head
        ):
            for text in simd.numbers_in(directive.clauses):
                if free_names(text).isdisjoint(_own_names(setting.unit, item, sees_parameters=True)):
                    yield OpenExpression(index, text, SelectorPart.LENGTH, is_in_code=False)


def _captured(unit: Parsed, index: int, text: str) -> frozenset[str]:
    """The names that a kernel takes from the function around it."""
    if unit.constructs_at(index)[:1] != ("target",):
        return frozenset()
    declarations = {name: local_at(unit, index, name) for name in free_names(text)}
    return frozenset(
        name for name, at in declarations.items() if at is not None and unit.constructs_at(at)[:1] != ("target",)
    )


def _reads_variable(setting: Setting, found: OpenExpression) -> bool:
    """It saves the question for most run-time conditions. One that is taken for such is still judged rightly."""
    unit, tokens = setting.unit, setting.unit.tokens
    item = unit.item_at(found.token) if found.is_in_code else None
    if _UNEVALUATED.search(found.text):
        return False
    for name in _OPERAND.findall(found.text):
        if item and (first := local_at(unit, found.token, name)) is not None:
            if first < item.body or _NOT_VARIABLE.isdisjoint(tokens.words[first : tokens.words.index(name, first)]):
                return True
        elif not (item and may_be_own_name(tokens, item, name)):
            declaring = [other for other in unit.all_items if name in other.declares]
            if declaring and all(not other.is_function and not other.specifiers & _NOT_VARIABLE for other in declaring):
                return True
    return False


def without_unused_warnings(setting: Setting) -> Parsed:
    """A constant may have no use but in a selector, and that is gone when the compiler sees the text."""
    unit, tokens = setting.unit, setting.unit.tokens
    names = {name for _, _, text in setting.of_pass.constants for name in free_names(text)}
    edits: list[Edit] = []
    for name in names - _NOT_VARIABLE:
        for index in tokens.places(name):
            before, behind = tokens.words[index - 1], tokens.words[index + 1]
            may_declare = (before.isidentifier() or before in ("*", "&", ",", ">")) and behind in tuple("={[(;,)")
            if may_declare and before != "return":
                edits += tokens.quietened(index)
    return unit.edited(edits)
