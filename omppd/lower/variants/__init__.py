"""Function variants.

omppd chooses at each call and rewrites the name there, which gives the specification's scores, works in constant
expressions and leaves pointers to the base. Only C++ overloads, where a name does not tell the function, go through
the compiler.
"""

from omppd.lower.setting import Pass, Setting
from omppd.lower.syntax.unit import Parsed
from omppd.lower.variants.by_call import rewrite_calls
from omppd.lower.variants.by_compiler import needs_overload_resolution, redeclare_bases
from omppd.lower.variants.definitions import rename_definitions
from omppd.lower.variants.families import find_families, native_directives
from omppd.lower.variants.signatures import SignatureCheck, signature_checks


def lower_variants(unit: Parsed, lowered_pass: Pass) -> tuple[Parsed, list[SignatureCheck]]:
    if "variant" not in unit.text and "#pragma omppd" not in unit.text:
        return unit, []
    setting = Setting(unit, lowered_pass)
    edits = native_directives(setting)
    checks: list[SignatureCheck] = []
    for family in find_families(setting):
        by_compiler = needs_overload_resolution(unit, family)
        edits += redeclare_bases(setting, family) if by_compiler else rewrite_calls(setting, family)
        edits += rename_definitions(unit.tokens, family)
        checks += signature_checks(unit.tokens, family, by_compiler)
    edits += [check.edit for check in checks]
    edits += [
        unit.tokens.replace(index, "") for index in unit.tokens.pragmas if "omppd" in unit.tokens.words[index][:13]
    ]
    return unit.edited(edits), checks
