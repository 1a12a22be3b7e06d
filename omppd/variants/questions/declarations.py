"""Which declarations belong together, where their spelling leaves that open.

Two heads declare one function if a class cannot have both:

    struct omppd_pair_0 { int f(size_t); int f(unsigned long); };

`template <> int f(int *)` specialises the template that an address of its type picks. Each candidate is declared again
as deleted, so that the compiler points at the one that it picked:

    template <class T> int omppd_pick_1(T) = delete;  template <class T> int omppd_pick_1(T *) = delete;
    int omppd_model_1(int *);  decltype(&omppd_model_1) omppd_pointer_1 = &omppd_pick_1;
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from omppd.support.patterns import lazy_pattern
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import distinct
from omppd.variants.overloads import Known, Overload
from omppd.variants.questions.asking import Question
from omppd.variants.questions.marks import deleted_copy, place_marker
from omppd.variants.setting import Setting

_CLASH = lazy_pattern(r"cannot be overloaded|cannot be redeclared|multiple overloads|redeclar|redefin")


def settle_declarations(
    setting: Setting,
    overloads: Sequence[Overload],
    pairs: Sequence[tuple[Item, Item]],
    specializations: Mapping[Item, Sequence[Item]],
) -> Known:
    """`specializations` gives each the templates that it may be of."""
    question, count = Question(setting, overloads), setting.unit.tokens.count
    # Places below `count` are tokens.
    for place, pair in enumerate(pairs, count):
        _declare_both(question, pair, place)
    for item, templates in specializations.items():
        _take_address(question, item, templates)
    messages = question.ask()
    clashes = {message.place for message in messages if message.severity == "error" and _CLASH.search(message.text)}
    picked = {
        error.place: note.place
        for error, note in pairwise(messages)
        if "deleted" in error.text and error.severity == "error"
    }
    return Known(
        [pair for place, pair in enumerate(pairs, count) if place in clashes],
        {
            item: template
            for item, templates in specializations.items()
            for template in templates
            if picked.get(item.name_at) == template.name_at
        },
    )


def _declare_both(question: Question, pair: tuple[Item, Item], place: int) -> None:
    heads = " ".join(f"{question.editor.copy(item).standing_alone().named('f').text};" for item in pair)
    code = f"{place_marker(place)}\nstruct omppd_pair_{place} {{ {heads} }};"
    # The later of the two can name every type that either has.
    later = max(pair, key=lambda item: item.first)
    question.editor.declare_behind(later, code if later.owner else f'extern "C++" {{\n{code} }}')


def _take_address(question: Question, item: Item, templates: Sequence[Item]) -> None:
    tokens, number = question.tokens, item.name_at
    arguments = range(item.name_stop, item.parameters)
    model = Head(tokens, item).copy().standing_alone().named(f"omppd_model_{number}").without(arguments)
    model.without(range(item.head, item.start)).without(Head(tokens, item).specifiers(["template"]))
    address = f"&omppd_pick_{number}{tokens.joined(arguments)}"
    code = f"{place_marker(number)}\n{model.text}; decltype(&omppd_model_{number}) omppd_pointer_{number} = {address};"
    copies = [deleted_copy(tokens, template, f"omppd_pick_{number}") for template in distinct(tokens, templates)]
    question.editor.declare_before(item, "\n".join([*copies, code]))
