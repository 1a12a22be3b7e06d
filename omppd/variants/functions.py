"""Function variants. The compiler resolves every call, and omppd supplies the ranking; `planning.py` says how."""

from collections.abc import Callable, Iterator

from omppd.support.diagnostics import Diagnostic
from omppd.syntax.unit import Parsed
from omppd.variants.decisions import Decision
from omppd.variants.families import Family, find_families
from omppd.variants.rewriting.signatures import SignatureCheck
from omppd.variants.setting import Pass, Setting


def lower_variants(
    unit: Parsed, lowered_pass: Pass
) -> tuple[Parsed, list[SignatureCheck], Callable[[], list[Decision]]]:
    """The decisions are listed only on request, since that takes a look at every call."""
    if "variant" not in unit.text and "#pragma omppd" not in unit.text:
        return unit, [], list
    setting = Setting(unit, lowered_pass)
    families = find_families(setting)
    if not families:
        return unit.edited([unit.tokens.replace(index, "") for index in setting.region_pragmas]), [], list
    lowered_pass.reader.warnings += _of_vector_variants(unit, families)
    # Many units have only macros in their regions, and this is most of the package.
    from omppd.variants.rewriting.all_families import rewrite_families

    return rewrite_families(setting, families)


def _of_vector_variants(unit: Parsed, families: list[Family]) -> Iterator[Diagnostic]:
    for family in families:
        for variant in family.variants:
            if variant.is_vector:
                text = f"'{variant.name}' takes or gives vectors, so no call of '{family.name}' will get it"
                location = unit.tokens.location(variant.declared_at)
                yield Diagnostic("unsupported", text, location, severity="warning", names=(variant.name,))
