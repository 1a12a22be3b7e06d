"""The declarations of a family, made fit to stand side by side."""

from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.tokens import Tokens
from omppd.lower.variants.families import Family, Variant
from omppd.text import Edit, c_string


def rename(tokens: Tokens, item: Item, name: str) -> Edit:
    last = item.parameters - 1 if tokens.words[item.name_at] == "operator" else item.name_at
    return tokens.blank(item.name_at, last, name)


def is_made_static(tokens: Tokens, variant: Variant) -> bool:
    """Only its own unit can call a region's variant, and a header may define it in many. C++ merges inline ones."""
    item = variant.item
    return item.body >= 0 and not (tokens.cxx and (item.is_inline or item.is_template))


def rename_definitions(tokens: Tokens, family: Family) -> list[Edit]:
    """Edits that clash with an earlier one are dropped, so a mechanism may keep a name by editing it first."""
    words, edits = tokens.words, []
    for variant in family.variants:
        item = variant.item
        if variant.directive >= 0:
            continue
        edits.append(rename(tokens, item, variant.name))
        own_names = [index for index in range(item.start, item.last) if words[index] in ("__func__", "__FUNCTION__")]
        edits += [tokens.replace(index, c_string(item.name)) for index in own_names]
        if is_made_static(tokens, variant) and "static" not in item.specifiers:
            edits += [
                tokens.replace(index, "")
                for index in tokens.level(item.head, item.name_at)
                if _is_linkage(words, index)
            ]
            edits.append(tokens.before(item.start, "static"))
    # Which of them are called now depends on the target.
    involved = {*family.bases, *family.named_variants, *(variant.item for variant in family.variants)}
    local = [item for item in involved if item.is_function and not item.is_template and "friend" not in item.specifiers]
    return [tokens.before(item.start, "__attribute__((unused))") for item in local] + edits


def _is_linkage(words: list[str], index: int) -> bool:
    return words[index] == "extern" or (words[index][:1] == '"' and words[index - 1] == "extern")
