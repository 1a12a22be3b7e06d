"""Clang passes over a variable template under `declare target`, so a kernel would get the host's value.

It heeds a partial specialisation, and one that takes every instance leaves their symbols as they are:

    template <class T> int lanes = WIDTH;     gains     template <class... None, class T> int lanes<T> = WIDTH;
"""

from collections.abc import Collection, Mapping

from omppd.build.questions import Examiner, ask
from omppd.build.setup import Setup
from omppd.kernels.constants.device_copies import is_constant
from omppd.kernels.constants.differences import differences
from omppd.kernels.constants.generic_names import named_parameters
from omppd.kernels.index import index_of
from omppd.kernels.initializers import is_named_by_device_code, seems_to_need_host, variables_in
from omppd.kernels.roots import declared_for_device
from omppd.support.text import Edit
from omppd.syntax.declarators import after_angles
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST

_QUIETLY = """#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winvalid-partial-specialization"
#pragma clang diagnostic ignored "-Wunusable-partial-specialization"
{}
#pragma clang diagnostic pop"""


def with_templates_declared(setup: Setup, units: Mapping[str, Parsed]) -> dict[str, Parsed]:
    """The host's value serves for a constant that cannot differ, whatever its initializer takes."""
    others = [unit for unit in units.values() if unit is not units[HOST]]
    names = {
        name
        for name in {item.name for unit in units.values() for item in _templates(unit)}
        if any(differences(units[HOST], each, with_bodies=True).may_differ([name]) for each in others)
    }
    names.update(*map(changeable_templates, units.values()))
    return {label: _edited(unit, names, setup.examiner(label)) if names else unit for label, unit in units.items()}


def changeable_templates(unit: Parsed) -> set[str]:
    """Those that device code may write to. It needs no copy of one that it never names."""
    names = {item.name for item in _templates(unit) if not is_constant(unit, item, item.name)}
    return {name for name in names if is_named_by_device_code(unit, name) or not _seems_hosts(unit, name)}


def _seems_hosts(unit: Parsed, name: str) -> bool:
    variables = (each for item in index_of(unit).by_name[name] for each in variables_in(unit, item))
    return any(seems_to_need_host(unit, each) for each in variables)


def _edited(unit: Parsed, names: Collection[str], examine: Examiner) -> Parsed:
    """A constructor's arguments read like parameters. If it is a function after all, the compiler rejects the edit."""
    edits = {item: _specialisation(unit, item) for item in _templates(unit) if item.name in names}
    doubtful = [edit for item, edit in edits.items() if item.is_function]
    errors = [remark for remark in ask(examine, unit, doubtful) if remark.is_error] if doubtful else []
    places = {place for error in errors for place in error.tokens[:1]}
    kept = [
        edit for item, edit in edits.items() if not item.is_function or places.isdisjoint((item.last, item.last + 1))
    ]
    return unit.edited(kept)


def _templates(unit: Parsed) -> list[Item]:
    words = unit.tokens.words
    return [
        item
        for item in (declared_for_device(unit).items if unit.tokens.cxx else ())
        if words[item.head] == "template"
        and item.name.isidentifier()
        and not (item.owner or item.is_qualified or words[item.name_at + 1] == "<")
        and item.specifiers.isdisjoint({"constexpr", "extern", "concept", "using"})
        and all(namesake.body < 0 for namesake in index_of(unit).by_name.get(item.name, ()))
    ]


def _specialisation(unit: Parsed, item: Item) -> Edit:
    """The empty pack keeps Clang from taking it for the template itself."""
    tokens, rest = unit.tokens, after_angles(unit.tokens, item.head + 1)
    parameters, arguments = named_parameters(tokens, item)
    declared = f"{item.name}<{', '.join(arguments)}>"
    if item.is_function:
        # Behind template arguments, Clang takes parentheses for parameters.
        kind = [index for index in range(rest, item.name_at) if tokens.words[index] not in ("static", "inline")]
        declared += f" = __typeof__({tokens.joined(kind)})"
    declaration = tokens.joined(range(rest, item.last + 1), {item.name_at: declared})
    return tokens.declare_behind(
        item.last, _QUIETLY.format(f"template <{', '.join(['class... omppd_none', *parameters])}> {declaration}")
    )
