"""A `declare simd` function whose body asks for the `simd` trait gets a copy for each of its directives.

A compiler makes all clones from one body, so the copy is what can choose otherwise than the scalar version. It is a
variant of the function, for the calls in `simd` loops:

    static inline int f_clone(int x);
    #pragma omp declare simd simdlen(4)
    #pragma omp declare variant(f_clone) match(construct={simd(simdlen(4))})
    int f(int x) {…}
    static inline int f_clone(int x) {…}
"""

from collections.abc import Collection

from omppd.openmp.directive import Directive
from omppd.openmp.expression import constant_value
from omppd.openmp.model import Selector, Trait
from omppd.support.diagnostics import reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, c_string
from omppd.syntax.classes import is_virtual
from omppd.syntax.heads import CONSTANT_WORDS, STORAGE_WORDS, Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import declarations_defined_by, signature
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.families import Family, find_families, generated_name
from omppd.variants.overloads import is_instantiation
from omppd.variants.setting import Pass, Setting

_ASKS_FOR_SIMD = lazy_pattern(r"\bconstruct\s*=\s*\{[^}\n]*\bsimd\b")
# Other clauses are about the arguments, which a call's loop says nothing of.
_OF_THE_LOOP = ("simdlen", "inbranch", "notinbranch")


def _declarations(unit: Parsed, definition: Item) -> list[Item]:
    """Those that declare a function in its own scope. The definition is among them unless its name is qualified."""
    tokens = unit.tokens
    namesakes = [item for item in unit.all_items if item.name == definition.name and item.is_function]
    if definition.is_qualified:
        return declarations_defined_by(unit, definition, [item for item in namesakes if not item.is_qualified])
    return [item for item in namesakes if not tokens.cxx or signature(tokens, item) == signature(tokens, definition)]


def simd_directives(unit: Parsed, function: Item) -> list[Directive]:
    """Those on a function's definition and on its other declarations."""
    own = [*_declarations(unit, function), function]
    directives = (unit.tokens.directive(index) for item in own for index in range(item.first, item.head))
    return list(dict.fromkeys(found for found in directives if found and found.name == "declare simd"))


def with_clones(unit: Parsed, lowered_pass: Pass) -> Parsed:
    if "declare simd" not in unit.tokens.directive_names or not _ASKS_FOR_SIMD.search(unit.text):
        return unit
    setting, edits = Setting(unit, lowered_pass), []
    families = find_families(setting)
    cloned = _with_choices_of_their_own(unit, families)
    for item, directives in cloned.items():
        obstacle = _obstacle(setting, families, item)
        if not obstacle:
            # Of those that fit a loop, the first wins.
            directives.sort(key=_length, reverse=True)
            for directive in directives:
                edits += _clone(unit, item, directive, is_last=directive is directives[-1])
        elif _may_be_called_in_simd(unit, item, cloned):
            text = f"omppd cannot give the clones of '{item.name}' other choices than its scalar version: {obstacle}"
            way_out = "move what asks for 'simd' to the calling loop, or remove 'declare simd'"
            raise reject("unsupported", text, unit.tokens.location(item.name_at), way_out)
    return unit.edited(edits)


def _with_choices_of_their_own(unit: Parsed, families: list[Family]) -> dict[Item, list[Directive]]:
    """The `declare simd` functions that ask for the trait, or call what does."""
    tokens, found = unit.tokens, dict[Item, list[Directive]]()
    varying = {
        family.name
        for family in families
        if any("simd" in variant.selector.constructs and not variant.is_vector for variant in family.variants)
    }
    marked = {item.name for item in unit.all_items if item.first < item.head}
    pending = [item for item in unit.all_items if item.body >= 0 and item.name in marked]
    while asking := [item for item in pending if _asks(tokens, item, varying)]:
        pending = [item for item in pending if item not in asking]
        found |= {item: directives for item in asking if (directives := simd_directives(unit, item))}
        varying.update(item.name for item in found)
    return found


def _asks(tokens: Tokens, item: Item, varying: set[str]) -> bool:
    pragmas = tokens.pragmas_in(item.body, item.last)
    is_written = any(_ASKS_FOR_SIMD.search(tokens.words[index]) for index in pragmas)
    return is_written or not varying.isdisjoint(tokens.words[item.body : item.last])


def _obstacle(setting: Setting, families: list[Family], item: Item) -> str:
    """Why a copy cannot stand for it, if that is so."""
    unit, tokens = setting.unit, setting.unit.tokens
    head, declarations = Head(tokens, item), _declarations(unit, item)
    statics = (index for index in range(item.body, item.last) if tokens.words[index] in ("static", "thread_local"))
    if not all(_is_constant(tokens, index) for index in statics):
        return "each would get its own copy of a static variable"
    if not head.has_fixed_parameters or head.has_deduced_result:
        return "its parameters are not fixed, or its result is deduced"
    own = {item, *declarations}
    if any(variant.item in own for family in families for variant in family.variants) or _has_regions(families, item):
        return "it has variants, or is one"
    if not declarations or any("friend" in each.specifiers or is_virtual(unit, each) for each in declarations):
        return "it is virtual or a friend"
    namesakes = (other for other in unit.all_items if other.name == item.name and not is_instantiation(tokens, other))
    if item.is_template and any(other.is_specialization for other in namesakes):
        return "it has explicit specialisations"
    return ""


def _has_regions(families: list[Family], item: Item) -> bool:
    variants = (variant for family in families if family.name == item.name for variant in family.variants)
    return any(not variant.is_plain for variant in variants)


def _is_constant(tokens: Tokens, static: int) -> bool:
    """`static const char *name` is not."""
    words = tokens.words
    stop = next(index for index in range(static, tokens.count) if words[index] in ("=", ";", "{", "(", "["))
    declared = words[static - 1 : stop]
    behind_stars = " ".join(declared).rpartition("*")[2].split()
    return "constexpr" in declared or "const" in behind_stars


def _may_be_called_in_simd(unit: Parsed, function: Item, cloned: Collection[Item]) -> bool:
    places = unit.tokens.places(function.name) if function.name.isidentifier() else [function.name_at]
    callers = {unit.item_at(index) for index in places} - {function}
    in_loop = any("simd" in unit.constructs_at(index) for index in places)
    return function.is_operator or in_loop or not callers.isdisjoint(cloned)


def _length(directive: Directive) -> int:
    return constant_value("".join(directive.arguments("simdlen"))) or 0


def _clone(unit: Parsed, item: Item, directive: Directive, is_last: bool) -> list[Edit]:
    """The last also serves the loops whose length no directive names."""
    tokens, first = unit.tokens, _declarations(unit, item)[0]
    name = generated_name(item.name, "clone", str(directive), signature(tokens, first).parameters)
    properties = tuple(str(clause) for clause in directive.clauses if clause.name in _OF_THE_LOOP)
    any_length = tuple(found for found in properties if not found.startswith("simdlen"))
    listed = dict.fromkeys([any_length, properties] if is_last else [properties])
    selectors = (Selector([Trait("construct", "simd", each)]) for each in listed)
    # The properties may name parameters of the template, as the declaration with the directive calls them.
    base = first if item.is_qualified else item
    named = name + _template_arguments(Head(tokens, base))
    variant = "\n".join(f"#pragma omp declare variant({named}) match({selector})" for selector in selectors)
    declaration, own_head = (_head_of_copy(tokens, each, name) for each in (first, item))
    body = tokens.text[tokens.starts[item.body] : tokens.end(item.last)].replace("__func__", c_string(item.name))
    definition = f"{own_head}\n{tokens.lines.at(tokens.starts[item.body])}\n{body}"
    if item.owner:
        return [tokens.quietly_before(item.first, definition), tokens.before(item.head, variant)]
    return [
        tokens.quietly_before(first.first, f"{declaration};"),
        tokens.before(base.head, variant),
        tokens.declare_behind(item.last, definition),
    ]


def _head_of_copy(tokens: Tokens, item: Item, name: str) -> str:
    """In a class it is `inline` only if its base is, as Clang asks of a variant."""
    head = Head(tokens, item)
    added = "" if item.owner else "__inline__" if item.is_qualified else "static __inline__"
    kept = tokens.joined(head.specifiers(STORAGE_WORDS if item.owner else CONSTANT_WORDS))
    return head.copy().named(name).stored(f"{added} __attribute__((unused)) {kept}").with_defaults({}).text


def _template_arguments(head: Head) -> str:
    """Its own parameters, as far as they have names and can be given."""
    words, arguments = head.tokens.words, []
    for parameter in head.template_parameters:
        if parameter.name < 0 or words[parameter.name - 1] == "...":
            break
        arguments.append(words[parameter.name])
    return f"<{', '.join(arguments)}>" if arguments else ""
