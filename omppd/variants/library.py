"""Libraries: the standard one, whose functions may have variants, and any that is included inside a region."""

import re

from omppd.syntax.tokens import is_identifier
from omppd.syntax.unit import Parsed
from omppd.variants.families import Family
from omppd.variants.mentions import imports_of, mentions_of
from omppd.variants.setting import Setting


def names_to_read(setting: Setting, families: list[Family]) -> frozenset[str]:
    """Those whose declarations in the standard headers matter. Such headers are otherwise left unread."""
    tokens = setting.unit.tokens
    names = set()
    for family in families:
        items = [variant.item for variant in family.variants if not variant.item.owner]
        if not items or not is_identifier(family.name) or all(tokens.is_in_system_header(item.start) for item in items):
            continue
        if any(item.scope[:1] == ("std",) for item in items) or _may_take_standard_address(setting, family):
            names |= {family.name} & tokens.standard_functions
        elif any(not item.scope and not item.is_template for item in items):
            names |= {family.name} & tokens.c_library_functions
    return frozenset(names)


def _may_take_standard_address(setting: Setting, family: Family) -> bool:
    """Behind `using std::pow;`, the address of `pow` may be that of the library's or of the user's."""
    tokens = setting.unit.tokens
    if not tokens.cxx or not family.bases or family.name not in tokens.standard_functions:
        return False
    is_visible = bool(imports_of(tokens, family)) or _uses_namespace_std(setting.unit)
    return is_visible and not all(mention.is_called for mention in mentions_of(setting.unit, family))


def _uses_namespace_std(unit: Parsed) -> bool:
    return re.search(r"namespace\s+(?:::)?std\s*;", unit.text) is not None


def is_a_librarys_own(setting: Setting, family: Family) -> bool:
    """Whether a C++ name is simply defined in a region, as by a header included there, and so can stay as it is."""
    tokens, selector = setting.unit.tokens, family.variants[0].selector
    if not tokens.cxx or selector.in_set("construct", "user", "target_device"):
        return False
    for variant in family.variants:
        item = variant.item
        # The linker could take any other function for a base that another unit defines.
        is_in_library = item.is_inline and tokens.is_in_system_header(item.start)
        is_own = item.is_template or "static" in item.specifiers or is_in_library
        if (
            variant.is_plain
            or variant.selector != selector
            or not is_own
            or (item.is_specialization and not _has_primary(family))
        ):
            return False
    is_among_members = any(variant.item.owner for variant in family.variants)
    functions = (base for base in family.bases if base.is_function and (is_among_members or not base.owner))
    return all(
        setting.region_at(base.start) == selector and not tokens.is_in_standard_header(base.start) for base in functions
    )


def _has_primary(family: Family) -> bool:
    return not all(variant.item.is_specialization for variant in family.variants)
