"""The symbols of C++ functions. The text is cut off behind them, and a pointer to each is compiled to assembly:

omppd_symbol_0:
        .quad   _ZN3lib5solveEi
"""

import re
from collections.abc import Iterator, Sequence

from omppd.support.diagnostics import reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, apply_edits, is_inside
from omppd.syntax.heads import CONSTANT_WORDS, Head
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed
from omppd.variants.overloads import Overload
from omppd.variants.questions.asking import Question, holders
from omppd.variants.questions.marks import messages_in
from omppd.variants.setting import Setting

_POINTER = lazy_pattern(r"^@?omppd_symbol_(\d+)(?::| =).*?[\s@\"](_Z[\w$.]+)", re.MULTILINE | re.DOTALL)


def find_symbols(setting: Setting, overloads: Sequence[Overload], asked: Sequence[Overload]) -> dict[Overload, str]:
    unit, examine = setting.unit, setting.of_pass.examine
    assert examine
    question = Question(setting, overloads)
    places = [_declare_pointer(question, overload, number) for number, overload in enumerate(asked)]
    last = max(_outermost(place).last for place in places)
    edits = [*question.renaming_edits(), *_without_code(unit, last)]
    dropped: set[Item] = set()
    while True:
        removals = [unit.tokens.blank(item.first, item.last) for item in dropped]
        completed = examine(apply_edits(unit.text, [*edits, *removals]), True)
        if not completed.status:
            break
        # A device's text may hold declarations that only the host can compile.
        errors = [message for message in messages_in(completed.stderr) if message.severity == "error"]
        rejected = {unit.item_at(index) for error in errors for index in unit.tokens.on_line(error.file, error.line)}
        more = {item for item in rejected if item and item not in places and item.last < last} - dropped
        if not more:
            break
        dropped |= more
    symbols = {asked[int(number)]: symbol for number, symbol in _POINTER.findall(completed.stdout)}
    for overload, place in zip(asked, places, strict=True):
        if overload not in symbols:
            said = next((line for line in completed.stderr.splitlines() if "error" in line), "")
            text = f"the compiler did not give the symbol of '{overload.name}', which the base must keep"
            raise reject("unsupported", text, unit.tokens.location(place.name_at), *filter(None, [said]))
    return symbols


def _declare_pointer(question: Question, overload: Overload, number: int) -> Item:
    """Returns the declaration behind which it stands."""
    tokens = question.tokens
    visible = [item for item in holders(overload) if "friend" not in item.specifiers] or holders(overload)
    head = Head(tokens, visible[0])
    scope = f"{head.item.scope[-1]}::" if overload.is_member else ""
    name = tokens.joined(range(head.name.start, head.item.parameters))
    address = f"&{scope}{name}"
    if head.has_deduced_result:
        place, model, type_ = visible[-1], "", "auto"
        if not head.item.is_specialization:
            is_of_object = overload.is_member and "static" not in head.item.specifiers
            model = _picker(head, f"omppd_pick_{number}", scope if is_of_object else "")
            address = f"omppd_pick_{number}({address})"
    else:
        copy = question.editor.copy(head.item).standing_alone().named(f"omppd_model_{number}")
        copy.without(range(head.item.head, head.item.start)).without(range(head.name.stop, head.item.parameters))
        storage = "static" if overload.is_member and "static" in head.item.specifiers else ""
        place, model, type_ = head.item, f"{storage} {copy.text};", f"__typeof__(&{scope}omppd_model_{number})"
    pointer = f'static {type_} volatile pointer __asm__("omppd_symbol_{number}") __attribute__((used)) = {address};'
    holder = f"static __attribute__((used)) void omppd_holder_{number}(void) {{ {pointer} }}"
    # A GPU's compile emits only what is declared for it.
    question.editor.declare_behind(
        place, f"{model}\n#pragma omp declare target\n{holder}\n#pragma omp end declare target"
    )
    return place


def _picker(head: Head, name: str, scope: str) -> str:
    """A function that picks one overload by its parameters, for a result that cannot be spelled."""
    parameters = ", ".join(head.tokens.joined(range(found.first, found.default)) for found in head.parameters)
    pointer = f"omppd_result ({scope}*omppd_picked)({parameters}) {' '.join(head.member_qualifiers)}"
    return f"template <class omppd_result> static constexpr auto {name}({pointer}) {{ return omppd_picked; }}"


def _outermost(item: Item) -> Item:
    return _outermost(item.owner) if item.owner else item


def _without_code(unit: Parsed, last: int) -> Iterator[Edit]:
    """No directive and no function body that the declarations can do without, and nothing behind the token `last`."""
    tokens = unit.tokens
    for item in unit.all_items:
        is_needed = item.specifiers & CONSTANT_WORDS or (item.body >= 0 and Head(tokens, item).has_deduced_result)
        if 0 <= item.body < last and not is_needed and not tokens.is_in_standard_header(item.body):
            start, end = tokens.end(item.body), tokens.starts[tokens.partner[item.body]]
            yield Edit(start, end, f"__builtin_trap();\n{tokens.lines.at(end)}\n")
    for index in tokens.pragmas:
        if tokens.directive(index) and not is_inside(tokens.location(index).file, unit.dialect.own_folders):
            yield tokens.replace(index, "")
    depth, opening = 0, tokens.enclosing[last]
    while opening >= 0:
        depth, opening = depth + 1, tokens.enclosing[opening]
    yield Edit(tokens.end(last), len(unit.text), "}" * depth + "\n")
