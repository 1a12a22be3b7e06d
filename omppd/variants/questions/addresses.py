"""Which mentions take which function's address, from a compiler that reports this at the wrong place or not at all.

Such a compiler does report the use of a variable exactly. So the mentions are renamed to a deprecated variable that is
declared beside the functions. A local or a member of the same name is renamed too, and so hides it as it did before:

    int f(int);                             extern int f_decoy __attribute__((deprecated));  int f(int);
    int (*p)(int) = f;                      int (*p)(int) = f_decoy;                         // reported
    int g(int f) { return f; }              int g(int f_decoy) { return f_decoy; }           // not reported

Where the name is overloaded, a second copy gives each reported mention a set of deleted functions of its own. The error
then says which of them was picked.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from omppd.support.patterns import lazy_pattern
from omppd.syntax.bodies.calls import after_arguments, may_be_in_template
from omppd.syntax.bodies.scopes import local_declarator
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, STARTS_EXPRESSION, TAGS
from omppd.syntax.heads import Head, qualifier_start
from omppd.syntax.outline import Item
from omppd.syntax.signatures import distinct, is_member, scope_of
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed
from omppd.variants.families import Family, generated_name, name_stop
from omppd.variants.mentions import FamilyMention, imports_of
from omppd.variants.overloads import Overload, declarations_of, is_sequel
from omppd.variants.questions.asking import Question, holders
from omppd.variants.questions.marks import Message, deleted_copy, deprecation, place_marker
from omppd.variants.setting import Setting

_BEFORE_DECLARATOR = ("*", "&", "&&", ">", ",", "}", ")", "(", "...", ":", "::", ".", "->", "template")
_PICKED = lazy_pattern(r"use of deleted function .*?omppd_pick_(\d+)")


class AddressAnswers(NamedTuple):
    at_mentions: dict[int, set[Overload | None]]  # as in `Uses`
    doubtful: set[str]  # the families of which some mention got no clear answer


class _Scope(NamedTuple):
    """The functions of one name in one namespace or class."""

    family: Family
    functions: dict[Item, Overload | None]

    @property
    def overloads(self) -> list[Overload]:
        return list(filter(None, dict.fromkeys(self.functions.values())))


def find_addresses(
    setting: Setting,
    overloads: Sequence[Overload],
    asked: Sequence[Overload],
    mentions: Mapping[str, Sequence[FamilyMention]],
) -> AddressAnswers:
    tokens = setting.unit.tokens
    scopes = _scopes(tokens, overloads, asked)
    messages = _with_decoys(setting, overloads, scopes, mentions).ask()
    uncalled = {found.token: name for name, listed in mentions.items() for found in listed if not found.is_called}
    found = {
        message.place: scopes[message.mark]
        for message in messages
        if message.mark is not None and message.place in uncalled and message.place is not None
    }
    for message in messages:
        # A using-directive has put other functions beside the decoy.
        if "ambiguous" in message.text and message.place in uncalled and message.place is not None:
            candidates = [scope for scope in scopes if scope.family.name == uncalled[message.place]]
            found |= {message.place: candidates[0]} if len(candidates) == 1 else {}
    meant: dict[int, set[Overload | None]] = {token: set(scope.overloads) for token, scope in found.items()}
    # An error in a template keeps the compiler from those that it uses, so the answers may take several rounds.
    unanswered = {token: scope for token, scope in found.items() if _is_overloaded(tokens, scope)}
    while unanswered and (picks := _picks(setting, overloads, unanswered, mentions)):
        meant |= picks
        unanswered = {token: scope for token, scope in unanswered.items() if token not in picks}
    return AddressAnswers(meant, _doubtful(setting, messages, scopes, mentions, found))


def _scopes(tokens: Tokens, overloads: Sequence[Overload], asked: Sequence[Overload]) -> list[_Scope]:
    scopes = {}
    for one in asked:
        where = scope_of(tokens, one.items[0])
        declared = [item for item in declarations_of(tokens, one.family) if scope_of(tokens, item) == where]
        functions: dict[Item, Overload | None] = dict.fromkeys(item for item in declared if not is_sequel(tokens, item))
        for other in overloads:
            if other.family is one.family and scope_of(tokens, other.items[0]) == where:
                functions |= dict.fromkeys(holders(other), other)
        scopes[one.name, where] = _Scope(one.family, functions)
    return list(scopes.values())


def _with_decoys(
    setting: Setting,
    overloads: Sequence[Overload],
    scopes: list[_Scope],
    mentions: Mapping[str, Sequence[FamilyMention]],
) -> Question:
    question, tokens = Question(setting, overloads), setting.unit.tokens
    editor = question.editor
    for mark, scope in enumerate(scopes):
        items = [*scope.functions, *(item for overload in scope.overloads for item in overload.items)]
        first = min(
            (item for item in items if is_member(item) or not item.owner), key=lambda item: item.first, default=None
        )
        if first:
            decoy = generated_name(scope.family.name, "decoy")
            storage = "static" if first.owner else "extern"
            variable = f"\n{place_marker(tokens.count + mark)}\n{storage} int {decoy} {deprecation(mark)};"
            editor.declare_before(first, f'extern "C++" {{ {variable} }}' if first.has_c_linkage else variable)
    for family in {scope.family.name: scope.family for scope in scopes}.values():
        decoy = generated_name(family.name, "decoy")
        own = {item for scope in scopes if scope.family is family for item in scope.functions}
        kept = {item.name_at for item in own} | {item.name_at for item in family.bases if is_sequel(tokens, item)}
        renamed = {variant.item.name_at for variant in family.variants if not variant.is_plain}
        for item in family.bases:
            if item.name == family.name and item.name_at not in kept | renamed:
                editor.rename(item, decoy)
        # What is imported beside the decoy would clash with it. It is one more overload there, for `_picks` to tell.
        _import_too(question, (at for at in imports_of(tokens, family) if not _is_beside(setting.unit, at, own)), decoy)
        has_templates = any(Head(tokens, item).is_template for item in own)
        for mention in mentions[family.name]:
            if not mention.is_called or _may_declare(tokens, mention):
                _replace(question, mention, family.name, decoy, has_templates)
    return question


def _may_declare(tokens: Tokens, mention: FamilyMention) -> bool:
    """`int (*f)(void)` and `Vec f(3)` look like calls. Renaming a real call only costs an error."""
    before = tokens.words[mention.token - 1]
    if tokens.words[mention.token][:1] == "#":
        return False
    return before in _BEFORE_DECLARATOR or (is_identifier(before) and before not in STARTS_EXPRESSION)


def _import_too(question: Question, imports: Iterable[int], name: str) -> None:
    """Each `using lib::f;` also brings in `lib::NAME`."""
    tokens = question.tokens
    for index in imports:
        end = next(found for found in tokens.level(index, tokens.count + 1) if tokens.words[found] in (";", ""))
        qualifier = tokens.joined(range(qualifier_start(tokens, index), index))
        question.editor.add(tokens.behind(end, f"using {qualifier}{name};"))


def _is_beside(unit: Parsed, index: int, functions: Iterable[Item]) -> bool:
    """Whether a token stands in the namespace or class of one of these, outside any function."""
    item = unit.item_at(index)
    return item is not None and item.body < 0 and any(item.scope == function.scope for function in functions)


def _replace(question: Question, mention: FamilyMention, name: str, decoy: str, has_templates: bool) -> None:
    tokens = question.tokens
    question.editor.respell(mention, name, decoy, with_qualifier=False)
    if tokens.words[mention.token][:1] == "#":
        question.put_at_place(mention.token, mention.token, mention.token)
        return
    stop = name_stop(tokens, mention.token, name)
    if has_templates and (behind := after_arguments(question.unit, stop)) > stop:
        question.editor.remove(range(stop, behind))
        question.editor.remove([mention.token - 1] if tokens.words[mention.token - 1] == "template" else [])
        stop = behind
    # In C, GCC has read one token further when it reports a use.
    question.put_at_place(mention.token, mention.token, stop - 1 if tokens.cxx else stop)


def _doubtful(
    setting: Setting,
    messages: list[Message],
    scopes: list[_Scope],
    mentions: Mapping[str, Sequence[FamilyMention]],
    found: Mapping[int, _Scope],
) -> set[str]:
    """Silence means "not the function" only if the compiler did look the name up, and could have said so there."""
    unit, tokens = setting.unit, setting.unit.tokens
    errors = [message for message in messages if message.severity == "error"]
    clashes = {error.place for error in errors if re.search(r"conflict|redeclared|redeclaration", error.text)}
    ambiguous = {error.place for error in errors if "ambiguous" in error.text}
    # Past a syntax error, the compiler skips the rest of the statement.
    skipped = {(error.file, error.line) for error in errors if error.text.startswith("expected")}
    misplaced = {message.mark for message in messages if message.mark is not None and message.place is None}
    doubtful = set()
    for mark, scope in enumerate(scopes):
        for mention in mentions[scope.family.name]:
            if mention.token in found or tokens.is_in_standard_header(mention.token):
                continue
            # `&T::f` is looked up only when its template is instantiated, and is then reported at the wrong place.
            is_of_object = tokens.words[mention.token - 1] in ("::", ".", "->", "template")
            may_depend = scope.overloads[0].is_member and is_of_object and may_be_in_template(unit, mention.token)
            # A prototype inside a function would hide the decoy, though it declares the same function again.
            if _is_prototype(unit, mention):
                doubtful.add(scope.family.name)
            is_skipped = tokens.location(mention.token)[:2] in skipped
            is_lost = mention.token in ambiguous or is_skipped or (may_depend and mark in misplaced)
            if (is_lost and not mention.is_called) or not clashes.isdisjoint([mention.token, tokens.count + mark]):
                doubtful.add(scope.family.name)
    return doubtful


def _is_prototype(unit: Parsed, mention: FamilyMention) -> bool:
    tokens, item = unit.tokens, unit.item_at(mention.token)
    local = local_declarator(tokens, item, mention.token) if item and item.body >= 0 and tokens.cxx else None
    if not local:
        return False
    first = tokens.words[local[0].parameters + 1] if local[0].parameters >= 0 else ""
    starts_type = first in {")", *BUILTIN_TYPES, *SPECIFIERS, *TAGS} or first in unit.class_names | unit.alias_names
    return starts_type or tokens.words[local[0].first] == "extern"


def _is_overloaded(tokens: Tokens, scope: _Scope) -> bool:
    """The scope may also have the name by a using-declaration or a using-directive."""
    others = [item for item in declarations_of(tokens, scope.family) if scope.functions.get(item) is None]
    return tokens.cxx and (len(scope.overloads) > 1 or any(not is_sequel(tokens, item) for item in others))


def _picks(
    setting: Setting,
    overloads: Sequence[Overload],
    asked: Mapping[int, _Scope],
    mentions: Mapping[str, Sequence[FamilyMention]],
) -> dict[int, set[Overload | None]]:
    """A mention that gets no answer stands in a template that nothing instantiates, or means a function whose result
    is deduced. It keeps the decoy's answer.
    """
    question, tokens = Question(setting, overloads, looks_into_templates=True), setting.unit.tokens
    functions = {item.name_at: function for scope in asked.values() for item, function in scope.functions.items()}
    for token, scope in asked.items():
        name, family = f"omppd_pick_{token}", scope.family
        declared = [*scope.functions, *declarations_of(tokens, family)]
        visible = (item for item in declared if "friend" not in item.specifiers and not is_sequel(tokens, item))
        for item in distinct(tokens, visible):
            question.editor.declare_before(item, deleted_copy(tokens, item, name))
        _import_too(question, imports_of(tokens, family), name)
        for mention in mentions[family.name]:
            if mention.token == token and not mention.is_called:
                question.editor.respell(mention, family.name, name, with_qualifier=False)
    picks: dict[int, set[Overload | None]] = {}
    messages, failure = question.ask_as_far_as_possible()
    for message, following in pairwise(messages):
        picked = _PICKED.search(message.text)
        if picked and int(picked[1]) in asked and following.place is not None:
            picks.setdefault(int(picked[1]), set()).add(functions.get(following.place))
    # GCC may crash on the error that is an answer. The next round asks about the rest.
    if failure and not picks:
        raise failure()
    return picks
