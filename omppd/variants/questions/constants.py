"""Which expressions of selectors are constant, and their values. Each gets a probe where its directive stands:

    enum { omppd_probe_7 = sizeof(omppd_value<7, IS_CONSTANT, VALUE>()) };

    warning: 'omppd_value<7, 1, 100>' is deprecated

A template's probe speaks once for each instance. In C the value is the length of an array that is declared twice.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from omppd.support.diagnostics import reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit
from omppd.syntax.bodies.calls import may_be_in_template
from omppd.syntax.bodies.scopes import local_at, may_be_own_name
from omppd.syntax.heads import CONSTANT_WORDS, Head
from omppd.syntax.unit import Parsed
from omppd.variants.families import find_families
from omppd.variants.functions import lower_variants
from omppd.variants.open_expressions import OpenExpression, SelectorPart
from omppd.variants.questions.asking import Question
from omppd.variants.questions.marks import Message, place_marker
from omppd.variants.run_time import RunTimeTests
from omppd.variants.setting import Constants, ExpressionKey, Setting

_REPORTER = "template <int, int, long long> int omppd_value() __attribute__((deprecated));"
_REPORTED = lazy_pattern(r"omppd_value(?:<|\(\) \[with )(.*?)(?:>' is|\]' is)")
_LENGTH = lazy_pattern(r"omppd_length_\d+'.*'char ?\[(\d+)\]\[(\d+)\]'")
_CALL = lazy_pattern(r"[\w>](?<!sizeof)\s*\(")
# Constants that depend on each other through the variants of `constexpr` functions take a round each.
_ROUND_LIMIT = 8


class _Answer(NamedTuple):
    is_constant: bool
    value: int


def find_constants(setting: Setting, expressions: Sequence[OpenExpression]) -> Constants:
    """Those of variants come first, since a metadirective's may call a function that has variants."""
    of_variants = [found for found in expressions if not found.is_in_code]
    constants = _of_variants(setting, of_variants) if of_variants else {}
    if in_code := [found for found in expressions if found.is_in_code]:
        constants |= _settled(setting, in_code, _ask(setting, in_code, constants))
        constants = _with_the_hosts_locals(setting, in_code, constants)
    return constants


def _of_variants(setting: Setting, expressions: Sequence[OpenExpression]) -> dict[ExpressionKey, int | None]:
    families = find_families(setting)
    are_evaluated = any(variant.item.specifiers & CONSTANT_WORDS for family in families for variant in family.variants)
    constants: dict[ExpressionKey, int | None] = {setting.key(found.token, found.text): 0 for found in expressions}
    for _ in range(_ROUND_LIMIT):
        assumed, constants = constants, _settled(setting, expressions, _ask(setting, expressions, constants))
        if not are_evaluated or constants == assumed:
            return constants
    text = "the conditions and scores of these variants depend on which of them is chosen"
    raise reject("unsupported", text, setting.unit.tokens.location(expressions[0].token))


def _settled(
    setting: Setting, expressions: Sequence[OpenExpression], answers: Mapping[int, set[_Answer]]
) -> dict[ExpressionKey, int | None]:
    """A header that is read twice gives one key two places."""
    by_key: dict[ExpressionKey, set[_Answer]] = defaultdict(set)
    dependent = set()
    for number, found in enumerate(expressions):
        key = setting.key(found.token, found.text)
        by_key[key] |= answers[number]
        if found.is_in_code and _may_depend_on_instance(setting.unit, found):
            dependent.add(key)
            if not answers[number] and _is_about_template_arguments(setting.unit, found):
                by_key[key].add(_Answer(True, 0))
        if found.part is SelectorPart.SCORE and not all(
            answer.is_constant and answer.value >= 0 for answer in answers[number]
        ):
            text = f"the score {found.text} is negative, or is no constant integer expression"
            raise reject("bad-selector", text, setting.unit.tokens.location(found.token))
    constants: dict[ExpressionKey, int | None] = {}
    for key, given in by_key.items():
        if not given or not all(answer.is_constant for answer in given):
            continue
        if len(given) == 1 and key not in dependent:
            constants[key] = given.pop().value
        elif setting.unit.tokens.cxx:
            constants[key] = None
    return constants


def _may_depend_on_instance(unit: Parsed, found: OpenExpression) -> bool:
    """The question need not reach every instance, so those that it saw to agree prove nothing."""
    item = unit.item_at(found.token)
    if not item or not may_be_in_template(unit, found.token):
        return False
    own = {"this", *item.scope, *(name for member in unit.all_items if member.owner for name in member.declares)}
    # The head holds every list of template parameters, and the parameters of a generic lambda are in the body.
    own |= {word for word in unit.tokens.words[item.head : found.token] if word in found.names} - _outer_names(unit)
    return any(name in own or may_be_own_name(unit.tokens, item, name) for name in found.names)


def _is_about_template_arguments(unit: Parsed, found: OpenExpression) -> bool:
    """A guess for a template that has no instance here. If it is wrong, the compiler rejects `if constexpr`."""
    tokens, item, parameters = unit.tokens, unit.item_at(found.token), set[str]()
    while item:
        parameters.update(tokens.words[each.name] for each in Head(tokens, item).template_parameters if each.name >= 0)
        item = item.owner
    has_local = any(local_at(unit, found.token, name) for name in found.names - parameters)
    return (
        bool(found.names & parameters) and not has_local and "this" not in found.names and not _CALL.search(found.text)
    )


def _outer_names(unit: Parsed) -> set[str]:
    keywords = "sizeof alignof void bool char short int long float double unsigned signed const true false std".split()
    return {*keywords, *(name for item in unit.items for name in item.declares)}


def _with_the_hosts_locals(
    setting: Setting, expressions: Sequence[OpenExpression], constants: dict[ExpressionKey, int | None]
) -> dict[ExpressionKey, int | None]:
    """In a kernel, a constant of the function around it has the host's value."""
    hosts, settled = setting.of_pass.host_constants, dict(constants)
    if hosts is None:
        return constants
    for found in expressions:
        key = setting.key(found.token, found.text)
        if not found.captured or found.part is SelectorPart.CAPTURED or constants.get(key) is None:
            continue
        keys = [setting.key(found.token, name) for name in found.captured]
        if found.captured == found.names and key in hosts:
            settled[key] = hosts[key]
        elif any(constants.get(local) != hosts.get(local) for local in keys):
            del settled[key]
    return settled


def _ask(setting: Setting, expressions: Sequence[OpenExpression], assumed: Constants) -> dict[int, set[_Answer]]:
    """By position in `expressions`. The calls in the copy get the variants that `assumed` leads to."""
    of_pass, probed = setting.of_pass, setting.unit.edited(list(_probes(setting.unit, expressions)))
    run_time = RunTimeTests(of_pass.context, {})
    lowered = lower_variants(probed, of_pass._replace(examine=None, constants=assumed, run_time=run_time))[0]
    question = Question(Setting(lowered, of_pass), ())
    question.editor.insert(0, f"{_REPORTER if lowered.tokens.cxx else ''}\n{run_time.declarations()}")
    answers: dict[int, set[_Answer]] = defaultdict(set)
    for message in question.ask_as_far_as_possible()[0]:
        if answered := _read(message, lowered.tokens.cxx):
            answers[answered[0]].add(answered[1])
    return answers


def _read(message: Message, cxx: bool) -> tuple[int, _Answer] | None:
    if cxx:
        reported = _REPORTED.search(message.text) if message.severity == "warning" else None
        if not reported:
            return None
        number, is_constant, value = map(int, re.findall(r"-?\d+", reported[1]))
        return number, _Answer(bool(is_constant), value)
    if message.place is None or message.severity != "error":
        return None
    length = _LENGTH.search(message.text)
    return message.place, _Answer(True, int(length[1]) - int(length[2])) if length else _Answer(False, 0)


def _probes(unit: Parsed, expressions: Sequence[OpenExpression]) -> Iterator[Edit]:
    """No directive stays before a statement, since a probe may stand between them."""
    tokens = unit.tokens
    for number, found in enumerate(expressions):
        code = f"{place_marker(number)}\n{_probe(number, found, tokens.cxx)}"
        item, before = unit.item_at(found.token), found.token - 1
        if not item or found.token <= item.head:
            yield tokens.before(item.first if item else found.token, code)
            continue
        while tokens.words[before][:1] == "#":
            before -= 1
        is_substatement = tokens.words[before] in (")", "else", "do")
        yield tokens.before(found.token, f"if (0) {{\n{code} }} else" if is_substatement else f"{{\n{code} }}")
    for index in tokens.pragmas:
        directive = tokens.directive(index)
        if directive and (directive.governs_statement or directive.name.endswith("metadirective")):
            yield tokens.replace(index, "")


def _probe(number: int, found: OpenExpression, cxx: bool) -> str:
    value = f"(({found.text}) ? 1 : 0)" if found.part is SelectorPart.CONDITION else f"({found.text})"
    if cxx:
        value = f"(long long){value}"
        arguments = f"{number}, __builtin_constant_p({value}), (__builtin_constant_p({value}) ? {value} : 0)"
        return f"enum {{ omppd_probe_{number} = sizeof(omppd_value<{arguments}>()) }};"
    name, array = f"omppd_probe_{number}", f"omppd_length_{number}"
    lengths = f"[{name} > 0 ? {name} + 1LL : 1][{name} < 0 ? 1LL - {name} : 1]"
    return f"enum {{ {name} = {value} }}; extern int {array}; extern char {array}{lengths};"
