"""Which function each mention means. Every function of the name is marked, and the compiler reports each use."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from omppd.syntax.bodies.calls import after_arguments, arguments_of, may_be_in_template
from omppd.syntax.heads import qualifier_start
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.variants.families import Family, name_stop
from omppd.variants.mentions import FamilyMention
from omppd.variants.overloads import Overload, declarations_of, is_instantiation
from omppd.variants.questions.asking import Question, holders
from omppd.variants.questions.marks import Message, deprecation, diagnosis
from omppd.variants.rewriting.fronts import specializes_the_same
from omppd.variants.setting import Setting


class Uses(NamedTuple):
    # By the token of a mention. In a template, one mention may mean several functions. None stands for any function
    # that has no variant.
    at_mentions: dict[int, set[Overload | None]]
    elsewhere: dict[Overload, set[tuple[str, int]]]  # files and lines, as of an operator's calls
    is_incomplete: bool  # an error in a template may have kept others from being instantiated
    unmarked: set[Overload | None]  # the functions on which the compiler would not have the mark


def functions_by_item(tokens: Tokens, family: Family, overloads: Sequence[Overload]) -> dict[Item, Overload | None]:
    """Each declaration of the name that can carry a mark, and the function that it declares."""
    found: dict[Item, Overload | None] = {
        item: None
        for item in declarations_of(tokens, family)
        if (item.is_specialization or not item.is_qualified)
        and not is_instantiation(tokens, item)
        and (item.body >= 0 or "friend" not in item.specifiers)
    }
    for overload in overloads:
        found |= {item: overload for item in holders(overload) if item in found or not overload.bases}
        varied = [item for items in overload.sequels_of_variants.values() for item in items if item.is_specialization]
        for item in overload.sequels:
            if item.has_c_linkage or (
                item.is_specialization and any(specializes_the_same(tokens, item, other) for other in varied)
            ):
                found[item] = overload
        found = {item: function for item, function in found.items() if item not in varied}
    return found


def find_uses(
    setting: Setting,
    overloads: Sequence[Overload],
    marked: Mapping[Item, Overload | None],
    mentions: Mapping[str, Sequence[FamilyMention]],
) -> Uses:
    """`mentions` are by the name of their family."""
    tokens = setting.unit.tokens
    uses = _ask(setting, overloads, marked, mentions, set())
    # Clang reports `run<f>()` once for all that instantiate the same `run`, so each that it reported must make way.
    arguments = {
        mention.token
        for listed in mentions.values()
        for mention in listed
        if setting.of_pass.compiler_locates_addresses and may_be_template_argument(tokens, mention)
    }
    reported: set[int] = set()
    while reported < (reported := arguments & uses.at_mentions.keys()) < arguments:
        later = _ask(setting, overloads, marked, mentions, reported)
        uses.at_mentions.update({token: later.at_mentions[token] for token in arguments & later.at_mentions.keys()})
    return uses


def may_be_template_argument(tokens: Tokens, mention: FamilyMention) -> bool:
    if mention.is_called or not tokens.cxx or tokens.words[mention.token][:1] == "#":
        return False
    first = _operand_start(tokens, mention.token)
    return tokens.words[first - 1] in ("<", ",") and "<" in tokens.words[tokens.statement_start[first] : first]


def _operand_start(tokens: Tokens, name: int) -> int:
    """The first token of `(&lib::f)`."""
    first = qualifier_start(tokens, name)
    while tokens.words[first - 1] in ("&", "*", "("):
        if tokens.words[first - 2 : first] in ([".", "*"], ["->", "*"]):
            break
        first -= 1
    return first


def _leave_out(question: Question, mention: FamilyMention, name: str) -> None:
    """`run<&lib::f<int>>` becomes `run<nullptr>`."""
    tokens = question.tokens
    stop = name_stop(tokens, mention.token, name)
    first = qualifier_start(tokens, mention.token)
    question.editor.respell(mention, name, "nullptr", with_qualifier=True)
    question.editor.remove([first - 1] if tokens.words[first - 1] == "&" else [])
    question.editor.remove(range(stop, after_arguments(question.unit, stop)))


def _ask(
    setting: Setting,
    overloads: Sequence[Overload],
    marked: Mapping[Item, Overload | None],
    mentions: Mapping[str, Sequence[FamilyMention]],
    left_out: set[int],
) -> Uses:
    question = Question(setting, overloads, looks_into_templates=True)
    functions = list(dict.fromkeys(marked.values()))
    attribute = diagnosis if setting.of_pass.compiler_locates_addresses else deprecation
    question.mark(marked, {function: attribute(mark) for mark, function in enumerate(functions)})
    functors = _put_at_places(setting, question, mentions)
    spelled = {(mention.token, name) for name, listed in mentions.items() for mention in listed}
    for name, listed in mentions.items():
        for mention in listed:
            if mention.token in left_out:
                _leave_out(question, mention, name)
    messages = question.ask()
    errors = [message for message in messages if message.severity == "error"]
    refused = {(error.file, error.line) for error in errors if "attribute" in error.text}
    unmarked = {function for item, function in marked.items() if question.tokens.location(item.name_at)[:2] in refused}
    uses = Uses(defaultdict(set), defaultdict(set), any(_is_in_template(setting, found) for found in errors), unmarked)
    for message in messages:
        if message.mark is None:
            continue
        function = functions[message.mark]
        places = [] if message.place is None else [message.place, *functors.get(message.place, ())]
        # The `f` of `f(1)` or `f + 1` may be a variable, and what is reported there an operator.
        own = [place for place in places if not function or (place, function.name) in spelled]
        for place in own:
            uses.at_mentions[place].add(function)
        if function and not own:
            file, line = question.tokens.location(places[0])[:2] if places else (message.file, message.line)
            uses.elsewhere[function].add((file, line))
    return uses


def _put_at_places(
    setting: Setting, question: Question, mentions: Mapping[str, Sequence[FamilyMention]]
) -> dict[int, set[int]]:
    """A token has one place, and a name comes before a functor's `(`. Returns the `(` that each place answers for."""
    words = setting.unit.tokens.words
    stretches = {
        mention.token: _reported_at(setting, mention, name) for name, listed in mentions.items() for mention in listed
    }
    named = {place: stretch for place, stretch in stretches.items() if words[place] != "("}
    owners = {token: place for place, (first, last) in named.items() for token in range(first, last + 1)}
    functors: dict[int, set[int]] = defaultdict(set)
    for place, (first, last) in stretches.items():
        covered = range(first, last + 1)
        if own := [token for token in covered if place in named or token not in owners]:
            question.put_at_place(place, own[0], own[-1])
        for token in set(covered).difference(own):
            functors[owners[token]].add(place)
    return functors


def _is_in_template(setting: Setting, message: Message) -> bool:
    """A line that has no tokens is a standard header's."""
    unit = setting.unit
    places = list(unit.tokens.on_line(message.file, message.line)) if message.place is None else [message.place]
    return not places or any(may_be_in_template(unit, place) for place in (places[0], places[-1]))


def _reported_at(setting: Setting, mention: FamilyMention, name: str) -> tuple[int, int]:
    """The first and last token at which the compiler may place a use: Clang at the start of `(&lib::f)`, and GCC at
    the `(` of a call or, in C, at the token behind the name.
    """
    unit, tokens = setting.unit, setting.unit.tokens
    if tokens.words[mention.token][:1] == "#":
        return mention.token, mention.token
    if tokens.words[mention.token] == "(":
        # In a template, Clang reports a functor's call at the end of its name.
        return mention.token - 1 if is_identifier(tokens.words[mention.token - 1]) else mention.token, mention.token
    stop = name_stop(tokens, mention.token, name)
    if not setting.of_pass.compiler_locates_addresses:
        return mention.token, max(stop, arguments_of(unit, mention.token, stop - 1) if tokens.cxx else stop)
    return mention.token if mention.is_called else _operand_start(tokens, mention.token), stop - 1
