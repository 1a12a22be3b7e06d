"""GCC leaves a class template's `inline static` member out of its table of device variables. It lists one that is
defined behind the class:

    template <class T> struct Table {            template <class T> struct Table {
      static inline int size = 4;      becomes     static int size;
      #pragma omp declare target(size)             #pragma omp declare target(size)
    };                                           };
                                                 template <class T> decltype(Table<T>::size) Table<T>::size = 4;
"""

from collections.abc import Iterator

from omppd.kernels.constants.declarations import initializer_of
from omppd.kernels.constants.device_copies import is_constant, may_run_code
from omppd.kernels.constants.generic_names import named_parameters
from omppd.kernels.roots import variables_of
from omppd.support.diagnostics import reject
from omppd.support.text import Edit
from omppd.syntax.declarators import declarators
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


def with_members_defined(unit: Parsed) -> Parsed:
    edits = [edit for item in unlisted_members(unit) for edit in _moved(unit, item)]
    return unit.edited(edits) if edits else unit


def unlisted_members(unit: Parsed) -> list[Item]:
    if not unit.tokens.cxx:
        return []
    members = (item for item in unit.all_items if item.owner and item.is_template and "inline" in item.specifiers)
    return [item for item in members if any(_is_unlisted(unit, item, name) for name in variables_of(unit, item))]


def _is_unlisted(unit: Parsed, item: Item, name: str) -> bool:
    """A constant that is known at compile time needs no place in the table."""
    tokens, opening = unit.tokens, unit.tokens.enclosing[item.head]
    closing = tokens.partner[opening]
    directives = ((index, tokens.directive(index)) for index in tokens.pragmas_in(item.last, closing))
    lists = (index for index, directive in directives if directive and directive.name == "declare target")
    if not any(tokens.enclosing[index] == opening and name in tokens.mentions(index, index) for index in lists):
        return False
    if not is_constant(unit, item, name):
        return True
    others = (each for each in unit.all_items if each.owner is item.owner and each is not item)
    heads = (tokens.mentions(each.head, each.head_stop) for each in others if each.head not in tokens.pragmas)
    return may_run_code(unit, item) and not any(name in head for head in heads)


def _moved(unit: Parsed, item: Item) -> Iterator[Edit]:
    tokens, heads, scope, outermost = unit.tokens, "", "", item
    while outermost.owner:
        class_name, outermost = outermost.scope[-1], outermost.owner
        arguments = ""
        if tokens.words[outermost.head] == "template":
            parameters, names = named_parameters(tokens, outermost)
            heads, arguments = f"template <{', '.join(parameters)}> {heads}", f"<{', '.join(names)}>"
        after_name = tokens.words.index(class_name, outermost.start) + 1 if class_name else 0
        if not class_name or tokens.words[after_name] in ("<", "::"):
            raise _refusal(unit, item)
        scope = f"{class_name}{arguments}::{scope}"
    parts = declarators(tokens, item.start, item.last)
    if "auto" in item.specifiers or tokens.words[item.head] == "template":
        raise _refusal(unit, item)
    inline = tokens.words.index("inline", item.head)
    yield tokens.blank(inline, inline)
    definitions = ""
    for part in parts:
        name, value = scope + tokens.words[part.name], ""
        if stretch := initializer_of(tokens, part):
            first = part.initializer if part.initializer >= 0 else stretch[0]
            value = tokens.joined(range(first, stretch[1] + 1))
            yield tokens.blank(first, stretch[1])
        if tokens.words[part.name + 1 : part.name + 3] == ["[", "]"]:
            raise _refusal(unit, item)
        definitions += f"{heads} decltype({name}) {name} {value};"
    yield tokens.declare_behind(outermost.last, definitions)


def _refusal(unit: Parsed, item: Item) -> Exception:
    text = f"GCC cannot give a device the 'inline' member '{item.name}' of this template"
    return reject("unsupported", text, unit.tokens.location(item.name_at), "define it behind its class")
