"""The definitions in regions, given names of their own."""

from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.text import Edit, c_string
from omppd.variants.families import Family, Variant
from omppd.variants.setting import Setting

_OWN_NAME = ("__func__", "__FUNCTION__")
_EXPORTING_ATTRIBUTES = frozenset({"visibility", "__visibility__", "weak", "__weak__"})


def is_static(tokens: Tokens, variant: Variant) -> bool:
    """Only its own unit can call a region's variant, and a header may define it in many. C++ merges inline ones."""
    item = variant.item
    if "static" in item.specifiers:
        return True
    if "bind_to_declaration" in variant.selector.extensions or (tokens.cxx and (item.is_inline or item.is_template)):
        return False
    return item.is_inline or _EXPORTING_ATTRIBUTES.isdisjoint(tokens.words[item.head : item.name_at])


def made_static(tokens: Tokens, variant: Variant) -> list[Edit]:
    item = variant.item
    if not is_static(tokens, variant) or "static" in item.specifiers:
        return []
    linkage = [index for index in tokens.level(item.head, item.name_at) if _is_linkage(tokens.words, index)]
    return [*(tokens.replace(index, "") for index in linkage), tokens.before(item.start, "static")]


def rename_definition(setting: Setting, family: Family, variant: Variant) -> list[Edit]:
    """A template's specializations in the same region go with it."""
    items = [variant.item]
    if variant.item.is_template:
        specializations = (base for base in family.bases if base.is_specialization)
        items += [base for base in specializations if setting.region_at(base.start) == variant.selector]
    return [edit for item in items for edit in _rename(setting.unit.tokens, item, variant.name)]


def marked_unused(tokens: Tokens, family: Family) -> list[Edit]:
    """Which of a family's functions are called now depends on the target."""
    involved = dict.fromkeys([*family.bases, *family.named_variants, *(variant.item for variant in family.variants)])
    return [tokens.before(item.start, "__attribute__((unused))") for item in involved if _may_be_called_unused(item)]


def _may_be_called_unused(item: Item) -> bool:
    return item.is_function and not item.is_template and not item.owner and "template" not in item.specifiers


def _rename(tokens: Tokens, item: Item, name: str) -> list[Edit]:
    last = item.parameters - 1 if item.is_operator else item.name_at
    own_names = [index for index in range(item.start, item.last) if tokens.words[index] in _OWN_NAME]
    return [
        tokens.blank(item.name_at, last, name),
        *(tokens.replace(index, c_string(item.name)) for index in own_names),
    ]


def _is_linkage(words: list[str], index: int) -> bool:
    return words[index] == "extern" or (words[index][:1] == '"' and words[index - 1] == "extern")
