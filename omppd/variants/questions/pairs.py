"""Whether two heads declare one function, as `f(size_t)` and `f(unsigned long)` do. A class cannot have both:

struct omppd_pair_0 { int f(size_t); int f(unsigned long); };
"""

import re
from collections.abc import Sequence

from omppd.syntax.outline import Item
from omppd.variants.overloads import Overload
from omppd.variants.questions.asking import Question, place_marker
from omppd.variants.setting import Setting

_CLASH = re.compile(r"cannot be overloaded|cannot be redeclared|multiple overloads|redeclar|redefin")


def same_functions(
    setting: Setting, overloads: Sequence[Overload], pairs: Sequence[tuple[Item, Item]]
) -> list[tuple[Item, Item]]:
    question = Question(setting, overloads)
    for number, pair in enumerate(pairs):
        heads = " ".join(f"{question.editor.copy(item).standing_alone().named('f').text};" for item in pair)
        code = f"{place_marker(number)}\nstruct omppd_pair_{number} {{ {heads} }};"
        # The later of the two can name every type that either has.
        place = max(pair, key=lambda item: item.first)
        question.editor.declare_behind(place, code if place.owner else f'extern "C++" {{\n{code} }}')
    clashes = {
        message.place for message in question.ask() if message.severity == "error" and _CLASH.search(message.text)
    }
    return [pair for number, pair in enumerate(pairs) if number in clashes]
