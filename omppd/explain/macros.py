"""The user's macros whose values differ by target."""

import os
from collections.abc import Sequence

from omppd.explain.model import Macro, MacroValue, Seen


def explain_macros(passes: Sequence[Seen]) -> list[Macro]:
    """Those of trait files and system headers are left out, unless the user's files define them too."""
    users = {
        name: macro.location
        for seen in passes
        for name, macro in seen.text.elided.macros.items()
        if os.path.isfile(macro.location.file) and not seen.text.elided.files.get(macro.location.file)
    }
    macros = [
        Macro(name, {seen.label: _value(seen, name) for seen in passes})
        for name in sorted(users, key=users.__getitem__)
    ]
    return [macro for macro in macros if len({found and found.value for found in macro.values.values()}) > 1]


def _value(seen: Seen, name: str) -> MacroValue | None:
    macro = seen.text.elided.macros.get(name)
    return MacroValue(" ".join(macro.definition.split()), macro.location) if macro else None
