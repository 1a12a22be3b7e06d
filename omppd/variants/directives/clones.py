"""A `declare simd` function whose body asks for the `simd` trait gets a copy for each of its directives.

A compiler makes all clones from one body, so the copy is what can choose otherwise than the scalar version. It is a
variant of the function, for the calls in `simd` loops:

    static inline int f_clone(int x);
    #pragma omp declare simd simdlen(4)
    #pragma omp declare variant(f_clone) match(construct={simd(simdlen(4))})
    int f(int x) {…}
    static inline int f_clone(int x) {…}

The specification lets any call go to the scalar version, so a function for which no copy can stand just gets none.
"""

from omppd.openmp import simd
from omppd.openmp.directive import Directive
from omppd.openmp.expression import constant_value
from omppd.openmp.model import Selector, Trait
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, c_string
from omppd.syntax.classes import is_virtual
from omppd.syntax.heads import CONSTANT_WORDS, STORAGE_WORDS, Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import declarations_defined_by, signature
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.families import Family, find_families, generated_name
from omppd.variants.mentions import is_imported
from omppd.variants.overloads import is_instantiation
from omppd.variants.rewriting.forwarders import on_demand
from omppd.variants.setting import CLONE_CLAUSE, Pass, Setting

_ASKS_FOR_SIMD = lazy_pattern(r"\bconstruct\s*=\s*\{[^}\n]*\bsimd\b")
# Other clauses are about the arguments, which a call's loop says nothing of.
_OF_THE_LOOP = ("simdlen", "inbranch", "notinbranch")
_OF_THE_PARAMETERS = ("aligned", "uniform", "linear")


def _declarations(unit: Parsed, definition: Item) -> list[Item]:
    """Those that declare a function in its own scope. The definition is among them unless its name is qualified."""
    tokens = unit.tokens
    namesakes = [item for item in unit.all_items if item.name == definition.name and item.is_function]
    if definition.is_qualified:
        return declarations_defined_by(unit, definition, [item for item in namesakes if not item.is_qualified])
    return [item for item in namesakes if not tokens.cxx or signature(tokens, item) == signature(tokens, definition)]


def simd_directives(setting: Setting, function: Item) -> list[Directive]:
    """Those on a function's definition and on its other declarations, with the definition's names for parameters."""
    tokens, words, found = setting.unit.tokens, setting.unit.tokens.words, list[Directive]()
    for item in [*_declarations(setting.unit, function), function]:
        for index in range(item.first, item.head):
            if (directive := tokens.directive(index)) and directive.name == "declare simd":
                pairs = zip(Head(tokens, item).parameters, Head(tokens, function).parameters, strict=False)
                names = {words[its.name]: words[own.name] for its, own in pairs if min(its.name, own.name) >= 0}
                clauses = simd.renamed(setting.settled_clauses(directive.clauses, index), names)
                found.append(directive._replace(clauses=tuple(clauses)))
    return list(dict.fromkeys(found))


def with_clones(unit: Parsed, lowered_pass: Pass) -> Parsed:
    if "declare simd" not in unit.tokens.directive_names or not _ASKS_FOR_SIMD.search(unit.text):
        return unit
    setting, edits = Setting(unit, lowered_pass), []
    families = find_families(setting)
    for item, directives in _with_choices_of_their_own(setting, families).items():
        if _can_copy(setting, families, item):
            # Of those that fit a loop, the first wins: the longest, and then the one that assumes least.
            directives.sort(key=lambda found: (-_length(found), len(found.arguments(*_OF_THE_PARAMETERS))))
            for directive in directives:
                edits += _clone(unit, item, directive, is_last=directive is directives[-1])
    return unit.edited(edits)


def _with_choices_of_their_own(setting: Setting, families: list[Family]) -> dict[Item, list[Directive]]:
    """The `declare simd` functions that ask for the trait, or call what does."""
    unit, tokens, found = setting.unit, setting.unit.tokens, dict[Item, list[Directive]]()
    varying = {
        family.name
        for family in families
        if any("simd" in variant.selector.constructs and not variant.is_vector for variant in family.variants)
    }
    marked = {item.name for item in unit.all_items if item.first < item.head}
    pending = [item for item in unit.all_items if item.body >= 0 and item.name in marked]
    while asking := [item for item in pending if _asks(tokens, item, varying)]:
        pending = [item for item in pending if item not in asking]
        found |= {item: directives for item in asking if (directives := simd_directives(setting, item))}
        varying.update(item.name for item in found)
    return found


def _asks(tokens: Tokens, item: Item, varying: set[str]) -> bool:
    pragmas = tokens.pragmas_in(item.body, item.last)
    is_written = any(_ASKS_FOR_SIMD.search(tokens.words[index]) for index in pragmas)
    return is_written or not varying.isdisjoint(tokens.words[item.body : item.last])


def _can_copy(setting: Setting, families: list[Family], item: Item) -> bool:
    unit, tokens = setting.unit, setting.unit.tokens
    head, declarations = Head(tokens, item), _declarations(unit, item)
    statics = (index for index in range(item.body, item.last) if tokens.words[index] in ("static", "thread_local"))
    if not all(_is_constant(tokens, index) for index in statics):
        return False
    if not head.has_fixed_parameters or head.has_deduced_result or item.is_operator:
        return False
    own = {item, *declarations}
    if any(variant.item in own for family in families for variant in family.variants) or _has_regions(families, item):
        return False
    if not declarations or any("friend" in each.specifiers or is_virtual(unit, each) for each in declarations):
        return False
    # `using Base::f;` may be what makes a member accessible.
    if declarations[0].owner and any(is_imported(tokens, index) for index in tokens.places(item.name)):
        return False
    # A copy has no attributes, and the body may need these instructions.
    if any(word.strip("_") == "target" for each in own for word in tokens.words[each.head : each.name_at]):
        return False
    namesakes = (other for other in unit.all_items if other.name == item.name and not is_instantiation(tokens, other))
    return not item.is_template or not any(other.is_specialization for other in namesakes)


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
    assumed = ",".join(str(clause) for clause in directive.clauses if clause.name in _OF_THE_PARAMETERS)
    start = f"#pragma omp declare variant({named}) {CLONE_CLAUSE}({assumed})"
    variant = "\n".join(f"{start} match({selector})" for selector in selectors)
    template = "" if Head(tokens, first).is_template else on_demand(unit, first)
    declaration = _head_of_copy(tokens, first, name, template, is_first=True)
    own_head = declaration if item.owner else _head_of_copy(tokens, item, name, template, is_first=False)
    body = tokens.text[tokens.starts[item.body] : tokens.end(item.last)].replace("__func__", c_string(item.name))
    definition = f"{own_head}\n{tokens.lines.at(tokens.starts[item.body])}\n{body}"
    if item.owner:
        return [tokens.quietly_before(item.first, definition), tokens.before(item.head, variant)]
    return [
        tokens.quietly_before(first.first, f"{declaration};"),
        tokens.before(base.head, variant),
        tokens.declare_behind(item.last, definition),
    ]


def _head_of_copy(tokens: Tokens, item: Item, name: str, template: str, is_first: bool) -> str:
    """Only the first declaration has defaults, for the parameters of its `template` too."""
    head = Head(tokens, item)
    added = "" if item.owner else "__inline__" if item.is_qualified else "static __inline__"
    kept = tokens.joined(head.specifiers(STORAGE_WORDS if item.owner else CONSTANT_WORDS))
    template = template if is_first else template.replace(" = nullptr", "")
    copy = head.copy().named(name).stored(f"{template}{added} __attribute__((unused)) {kept}")
    return (copy if is_first else copy.with_defaults({})).text


def _template_arguments(head: Head) -> str:
    """Its own parameters, as far as they have names and can be given."""
    words, arguments = head.tokens.words, []
    for parameter in head.template_parameters:
        if parameter.name < 0 or words[parameter.name - 1] == "...":
            break
        arguments.append(words[parameter.name])
    return f"<{', '.join(arguments)}>" if arguments else ""
