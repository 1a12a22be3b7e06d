"""Function variants. docs/variants.md describes the three mechanisms.

Where a name tells the function, omppd chooses at each call and rewrites the name there. That gives the specification's
scores, works in constant expressions and leaves pointers to the base. Elsewhere omppd only ranks the variants.
"""

from omppd.syntax.unit import Parsed
from omppd.variants.by_call import rewrite_calls
from omppd.variants.by_compiler import hand_over, needs_the_compiler
from omppd.variants.definitions import marked_unused
from omppd.variants.families import find_families
from omppd.variants.in_place import is_a_librarys_own
from omppd.variants.setting import Pass, Setting
from omppd.variants.signatures import SignatureCheck, signature_checks


def lower_variants(unit: Parsed, lowered_pass: Pass) -> tuple[Parsed, list[SignatureCheck]]:
    if "variant" not in unit.text and "#pragma omppd" not in unit.text:
        return unit, []
    setting, tokens = Setting(unit, lowered_pass), unit.tokens
    edits = [tokens.replace(index, "") for index in tokens.pragmas if tokens.words[index].startswith("#pragma omppd")]
    checks: list[SignatureCheck] = []
    for family in find_families(setting):
        if is_a_librarys_own(setting, family):
            edits += marked_unused(tokens, family)
            continue
        if needs_the_compiler(setting, family):
            family_edits, family_checks = hand_over(setting, family)
        else:
            family_edits, family_checks = rewrite_calls(setting, family), signature_checks(tokens, family)
        edits += family_edits + marked_unused(tokens, family)
        checks += family_checks
    return unit.edited(edits + [check.edit for check in checks]), checks
