"""The variants of a unit, grouped by the name of their base."""

from bisect import insort
from collections import defaultdict
from typing import NamedTuple

from omppd.openmp.directive import Clause
from omppd.openmp.model import Selector, Trait
from omppd.support.diagnostics import reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import digest
from omppd.syntax.declarators import declarators
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed
from omppd.variants.setting import Setting

GENERATED_SUFFIX = lazy_pattern(r"__omppd_[0-9a-f]{8}")
NEVER = Selector([Trait("user", "condition", ("0",))])
# The attributes that make a vector type, and the types of the headers for x86 and Arm.
_VECTOR_WORD = lazy_pattern(r"_*(?:vector_size|ext_vector_type)_*|__m\d+\w*|[a-z]+\d+x\d+_t|sv[a-z]+\d+_t")
_OPERATORS_OF_TWO_TOKENS = ("++", "--", "||", ">>", ">>=", "<<=", "<=>", "->*", "new[", "delete[")


def generated_name(name: str, *purpose: object) -> str:
    """A name like `name` that no program has. It is the same in every unit."""
    return f"{name if is_identifier(name) else 'operator'}__omppd_{digest(name, *purpose).hex()[:8]}"


def base_name_of(name: str, is_specialization: bool = False) -> str:
    """What a base is called once a front has taken its name."""
    return generated_name(name, "base", is_specialization)


class Variant(NamedTuple):
    name: str
    selector: Selector
    item: Item  # its definition in a region, or the base's declaration under a plain directive
    directive: int = -1  # the token of a plain directive
    argument_clauses: tuple[Clause, ...] = ()  # `adjust_args` and `append_args`
    block: range | None = None  # the tokens for which it holds, if its directive was written inside a function
    is_vector: bool = False  # for `simd`, with vectors for its base's types. No compiler can vectorise a call into it.
    is_clone: bool = False  # omppd's copy of a `declare simd` function. Any call may go to the base instead.

    def selector_at(self, setting: Setting) -> int:
        """The token of the directive that gives it its selector."""
        return self.directive if self.is_plain else setting.region_begin_at(self.item.start)

    def settled_selector(self, setting: Setting) -> Selector:
        return NEVER if self.is_vector else setting.settled(self.selector, self.selector_at(setting))

    @property
    def is_plain(self) -> bool:
        return self.directive >= 0

    @property
    def declared_at(self) -> int:
        return self.directive if self.is_plain else self.item.name_at

    @property
    def needs_interop(self) -> bool:
        """Whether it changes arguments in a way that only a compiler can."""
        clauses = self.argument_clauses
        return any(name == "append_args" or (text or "").startswith("need_device_addr") for name, text in clauses)


class Family(NamedTuple):
    name: str
    variants: list[Variant]
    bases: list[Item]  # every other declaration of the name
    mentions: list[int]  # the tokens that spell it, and the pragmas that hold it
    named_variants: list[Item]  # the declarations of the functions that plain directives name


def find_families(setting: Setting) -> list[Family]:
    tokens = setting.unit.tokens
    variants: dict[str, list[Variant]] = defaultdict(list)
    others: dict[str, list[Item]] = defaultdict(list)
    for item in setting.unit.all_items:
        for plain in setting.plain_directives.get(item, ()):
            variant = Variant(plain.variant, plain.selector, item, plain.token, plain.other_clauses, plain.block)
            variants[item.name].append(variant._replace(is_clone=plain.clone is not None))
        selector = _selector_as_variant(setting, item)
        if selector and ("disable_implicit_base" not in selector.extensions or _has_base(setting, item, others)):
            variants[item.name].append(Variant(_own_name(item, selector), selector, item))
        else:
            for name in item.declares | {item.name}:
                others[name].append(item)
    mentions = _mentions(tokens, variants) if variants else {}
    families = []
    for name, found in variants.items():
        named = dict.fromkeys(
            variant.name.partition("<")[0].rpartition(":")[2] for variant in found if variant.is_plain
        )
        declarations = [_declaring(tokens, item, own) for own in named for item in others[own]]
        bases = [_declaring(tokens, item, name) for item in others[name]]
        judged = [variant._replace(is_vector=_is_vector(setting.unit, variant, declarations)) for variant in found]
        families.append(Family(name, judged, bases, mentions.get(name, []), declarations))
    return families


def _is_vector(unit: Parsed, variant: Variant, declarations: list[Item]) -> bool:
    """One that is wrongly taken for a scalar variant draws `signature-mismatch`, or the compiler's error."""
    if "simd" not in variant.selector.constructs:
        return False
    words, vectors = unit.tokens.words, set[str]()

    def vectors_in(item: Item) -> int:
        return sum(word in vectors or bool(_VECTOR_WORD.fullmatch(word)) for word in words[item.start : item.head_stop])

    for item in unit.all_items:
        if item.declares & unit.alias_names and vectors_in(item):
            vectors |= item.declares
    name = variant.name.partition("<")[0].rpartition(":")[2]
    named = [item for item in declarations if item.name == name and item.is_function]
    return bool(named) and all(vectors_in(item) > vectors_in(variant.item) for item in named)


def _declaring(tokens: Tokens, item: Item, name: str) -> Item:
    """An item that speaks for `g`, given the one for `int f(void), g(int);`."""
    if item.name == name or item.body >= 0:
        return item
    for found in declarators(tokens, item.start, item.last):
        if tokens.words[found.name] == name:
            own = item.moved(0, item.owner)
            own.name, own.name_at, own.name_stop, own.parameters = name, found.name, found.name + 1, found.parameters
            own.moved_from = item.moved_from
            return own
    return item


def _has_base(setting: Setting, item: Item, declared_so_far: dict[str, list[Item]]) -> bool:
    return bool(declared_so_far[item.name]) or item.name in setting.unit.tokens.standard_functions


def _mentions(tokens: Tokens, variants: dict[str, list[Variant]]) -> dict[str, list[int]]:
    mentions = {name: tokens.places(name) for name in variants}
    for name in variants:
        if not is_identifier(name):
            mentions[name] = [index for index in tokens.places("operator") if name_stop(tokens, index, name) > index]
    for index in tokens.pragmas:
        for name in tokens.mentions(index, index) & variants.keys():
            insort(mentions[name], index)
    return mentions


def name_stop(tokens: Tokens, first: int, name: str) -> int:
    """The token behind a name, which for an operator has several. `first` itself if another name stands there."""
    stop, spelled, name = first, "", name.replace(" ", "")
    while len(spelled) < len(name) and stop < tokens.count:
        spelled += tokens.words[stop]
        stop += 1
    # `operator++` starts with the tokens of `operator+`.
    goes_on = spelled.removeprefix("operator") + tokens.words[stop] in _OPERATORS_OF_TWO_TOKENS
    return stop if spelled == name and not goes_on else first


def _selector_as_variant(setting: Setting, item: Item) -> Selector | None:
    selector, tokens = setting.region_at(item.start), setting.unit.tokens
    if selector is None or not item.is_function or item.is_qualified or tokens.is_in_standard_header(item.start):
        return None
    if item.owner:
        # A class that stands in a region as a whole is an ordinary one.
        is_region_in_class = setting.region_begin_at(item.start) > item.owner.first
        return selector if is_region_in_class and (item.body >= 0 or "friend" not in item.specifiers) else None
    if item.body < 0:
        return selector if "bind_to_declaration" in selector.extensions else None
    if item.name == "main" and not item.scope:
        raise reject("unsupported", "'main' cannot be defined in a region", tokens.location(item.name_at))
    return selector


def _own_name(item: Item, selector: Selector) -> str:
    """Equivalent selectors give the same name."""
    traits = sorted((trait.set, trait.name, sorted(trait.properties), trait.score) for trait in selector)
    return generated_name(item.name, traits, selector.constructs)
