"""Refusing an importer that would get a module's variant in place of its base, or the reverse."""

from collections.abc import Iterator

from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.syntax.bodies.calls import is_called
from omppd.syntax.bodies.scopes import local_at
from omppd.syntax.heads import qualifier_start
from omppd.syntax.tokens import is_identifier
from omppd.syntax.unit import Parsed
from omppd.unit.passes import PassText
from omppd.variants.decisions import Export
from omppd.variants.families import name_stop
from omppd.variants.mentions import is_imported
from omppd.variants.setting import Setting

_BEFORE_AN_OPERAND = frozenset(
    "return co_return co_yield co_await throw else do case template bitand and or not not_eq __extension__".split()
)


def wrong_uses(text: PassText, module: str, export: Export) -> Iterator[Diagnostic]:
    """Any mention that may mean the function counts, since the compiler cannot be asked about an imported one."""
    if export.file in text.elided.files:
        # It includes that header itself, and so has chosen the variants itself.
        return
    unit, tokens = text.lowered, text.lowered.tokens
    setting = Setting(unit, text.setting.of_pass)

    def refusal(problem: str, place: Location) -> Diagnostic:
        notes = (
            Note(f"it has variants in the module {module}", Location(export.file, export.line)),
            Note("move it and its variants to a header, and #include that"),
        )
        return Diagnostic("unsupported", problem, place, notes, names=(export.name,))

    wrong_call = f"omppd cannot choose the variant for a call of the imported '{export.name}'"
    if export.has_implicit_calls and export.wrong_calls == "all":
        yield refusal(wrong_call, tokens.location(next(iter(tokens.places("import")), 0)))
    for index, last in _mentions(unit, export):
        if not is_called(unit, index, last):
            if export.has_wrong_address and tokens.words[qualifier_start(tokens, index) - 1] not in (".", "->"):
                problem = f"omppd cannot give this address of the imported '{export.name}' the base"
                yield refusal(problem, tokens.location(index))
        elif export.wrong_calls == "all" or (export.wrong_calls == "elsewhere" and _has_own_traits(setting, index)):
            yield refusal(wrong_call, tokens.location(index))


def _has_own_traits(setting: Setting, index: int) -> bool:
    here, of_file = setting.context_at(index), setting.of_pass.context
    return here.predefines is not of_file.predefines or bool(here.requirements)


def _mentions(unit: Parsed, export: Export) -> Iterator[tuple[int, int]]:
    """The first and the last token of each."""
    tokens = unit.tokens
    for index in tokens.places(export.name if export.name.isidentifier() else "operator"):
        stop, item = name_stop(tokens, index, export.name), unit.item_at(index)
        follows_type = is_identifier(tokens.words[index - 1]) and tokens.words[index - 1] not in _BEFORE_AN_OPERAND
        is_declared_here = follows_type or (item is not None and index == item.name_at)
        if stop == index or is_declared_here or tokens.is_in_standard_header(index) or is_imported(tokens, index):
            continue
        if tokens.words[index - 1] in (".", "->"):
            if export.is_member:
                yield index, stop - 1
        elif tokens.words[index - 1] == "::" or local_at(unit, index) is None:
            yield index, stop - 1
