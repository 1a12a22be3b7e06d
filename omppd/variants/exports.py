"""What a C++20 module's importers would get wrong about its functions that have variants.

Variants are chosen in the module's own text. An importer's compile only sees what each name then leads to.
"""

from typing import Literal

from omppd.syntax.tokens import Tokens
from omppd.variants.bases import has_base, is_ordinary
from omppd.variants.choices import BASE
from omppd.variants.decisions import Export
from omppd.variants.planning import OverloadPlan, Way, chain_of_call
from omppd.variants.setting import Setting


def export_of(setting: Setting, plan: OverloadPlan) -> Export | None:
    """None if no other unit can name the function."""
    overload, tokens = plan.overload, setting.unit.tokens
    is_static = not overload.is_member and any("static" in item.specifiers for item in overload.items)
    if is_static or is_ordinary(setting, overload):
        return None
    traits = [trait for variant in overload.variants for trait in variant.selector]
    is_bypassed = plan.way is not Way.FRONT and chain_of_call(setting, overload, tokens.count) != BASE
    wrong_calls: Literal["none", "elsewhere", "all"] = "none"
    if is_bypassed or any(trait.set == "construct" for trait in traits):
        wrong_calls = "all"
    elif any(trait.name not in ("kind", "arch", "vendor", "extension", "condition") for trait in traits):
        wrong_calls = "elsewhere"
    places = (index for index in overload.family.mentions if tokens.words[index][:1] != "#")
    return Export(
        overload.name,
        *tokens.location(overload.variants[0].declared_at)[:2],
        is_public=overload.is_member or any(_is_exported(tokens, index) for index in places),
        is_member=overload.is_member,
        has_implicit_calls=overload.is_called_by_the_language,
        has_wrong_address=plan.way is Way.FRONT and has_base(setting, overload),
        wrong_calls=wrong_calls,
    )


def _is_exported(tokens: Tokens, index: int) -> bool:
    """Whether the token stands anywhere in a declaration or block that starts with `export`."""
    while index >= 0:
        if "export" in tokens.words[tokens.statement_start[index] : index]:
            return True
        index = tokens.enclosing[index]
    return False
