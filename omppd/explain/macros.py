"""The user's macros whose values differ by target."""

import os
from collections.abc import Sequence

from omppd.explain.model import MacroRow, MacroValue
from omppd.unit.passes import PassText


def explain_macros(passes: Sequence[PassText]) -> list[MacroRow]:
    """Those of trait files and system headers are left out, unless the user's files define them too."""
    users = {
        name: macro.location
        for text in passes
        for name, macro in text.elided.macros.items()
        if os.path.isfile(macro.location.file) and not text.elided.files.get(macro.location.file)
    }
    macros = [
        MacroRow(name, {text.label: _value(text, name) for text in passes})
        for name in sorted(users, key=users.__getitem__)
    ]
    return [macro for macro in macros if len({found and found.value for found in macro.values.values()}) > 1]


def _value(text: PassText, name: str) -> MacroValue | None:
    macro = text.elided.macros.get(name)
    return MacroValue(" ".join(macro.definition.split()), macro.location) if macro else None
