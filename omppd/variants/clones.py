"""A `declare simd` function whose body asks for the `simd` trait gets a copy for each of its directives.

A compiler makes all clones from one body, so the copy is what can choose otherwise than the scalar version. It is a
variant of the function, for the calls in `simd` loops:

    static inline int f_clone(int x);
    #pragma omp declare simd simdlen(4)
    #pragma omp declare variant(f_clone) match(construct={simd(simdlen(4))})
    int f(int x) {…}
    static inline int f_clone(int x) {…}
"""

from omppd.openmp.directive import Directive
from omppd.openmp.expression import constant_value
from omppd.openmp.model import Selector, Trait
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, c_string
from omppd.syntax.heads import CONSTANT_WORDS, Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import signature
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.families import find_families, generated_name
from omppd.variants.setting import Pass, Setting

_ASKS_FOR_SIMD = lazy_pattern(r"\bconstruct\s*=\s*\{[^}\n]*\bsimd\b")
# Other clauses are about the arguments, which a call's loop says nothing of.
_OF_THE_LOOP = ("simdlen", "inbranch", "notinbranch")


def simd_directives(unit: Parsed, function: Item) -> list[Directive]:
    """Those on a function's definition and on its other declarations."""
    tokens = unit.tokens
    namesakes = (item for item in unit.all_items if item.name == function.name and item.first < item.head)
    own = (item for item in namesakes if not tokens.cxx or signature(tokens, item) == signature(tokens, function))
    directives = (tokens.directive(index) for item in own for index in range(item.first, item.head))
    return list(dict.fromkeys(found for found in directives if found and found.name == "declare simd"))


def with_clones(unit: Parsed, lowered_pass: Pass) -> Parsed:
    if "declare simd" not in unit.tokens.directive_names or not _ASKS_FOR_SIMD.search(unit.text):
        return unit
    setting, tokens, edits = Setting(unit, lowered_pass), unit.tokens, []
    varying = {
        family.name
        for family in find_families(setting)
        if any("simd" in variant.selector.constructs and not variant.is_vector for variant in family.variants)
    }
    for item in unit.items:
        if not _can_be_copied(tokens, item) or setting.region_at(item.start):
            continue
        asks = any(_ASKS_FOR_SIMD.search(tokens.words[index]) for index in tokens.pragmas_in(item.body, item.last))
        if asks or not varying.isdisjoint(tokens.words[item.body : item.last]):
            # Of those that fit a loop, the first wins.
            directives = sorted(simd_directives(unit, item), key=_length, reverse=True)
            for directive in directives:
                edits += _clone(tokens, item, directive, is_last=directive is directives[-1])
                varying.add(item.name)
    return unit.edited(edits)


def _can_be_copied(tokens: Tokens, item: Item) -> bool:
    if item.body < 0 or item.is_template or item.is_qualified or item.is_operator:
        return False
    head = Head(tokens, item)
    return (
        head.has_fixed_parameters
        and not head.has_deduced_result
        and "static" not in tokens.words[item.body : item.last]
    )


def _length(directive: Directive) -> int:
    return constant_value("".join(directive.arguments("simdlen"))) or 0


def _clone(tokens: Tokens, item: Item, directive: Directive, is_last: bool) -> list[Edit]:
    """The last also serves the loops whose length no directive names."""
    head = Head(tokens, item)
    name = generated_name(item.name, "clone", str(directive), signature(tokens, item).parameters)
    storage = f"static __inline__ __attribute__((unused)) {tokens.joined(head.specifiers(CONSTANT_WORDS))}"
    declaration = head.copy().named(name).stored(storage).with_defaults({}).text
    properties = tuple(str(clause) for clause in directive.clauses if clause.name in _OF_THE_LOOP)
    any_length = tuple(found for found in properties if not found.startswith("simdlen"))
    listed = dict.fromkeys([any_length, properties] if is_last else [properties])
    selectors = (Selector([Trait("construct", "simd", each)]) for each in listed)
    variant = "\n".join(f"#pragma omp declare variant({name}) match({selector})" for selector in selectors)
    body = tokens.text[tokens.starts[item.body] : tokens.end(item.last)].replace("__func__", c_string(item.name))
    return [
        tokens.quietly_before(item.first, f"{declaration};"),
        tokens.before(item.head, variant),
        tokens.declare_behind(item.last, f"{declaration}\n{tokens.lines.at(tokens.starts[item.body])}\n{body}"),
    ]
