"""Each variant's score and the winner, for functions and for metadirectives."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omppd.explain.model import ELIDED, Candidate, Choice, Seen
from omppd.openmp.directive import split_outside_brackets
from omppd.openmp.model import Selector
from omppd.openmp.scoring import tried
from omppd.support.diagnostics import Location
from omppd.syntax.calls import is_called
from omppd.syntax.signatures import signature
from omppd.syntax.tokens import Tokens
from omppd.variants.families import Variant, find_families
from omppd.variants.mentions import uses
from omppd.variants.overloads import overloads


class _Option(NamedTuple):
    name: str
    location: Location | None


class _Contest(NamedTuple):
    """One choice in one pass."""

    key: tuple[str, object]  # its name, and what tells it from others of that name
    token: int
    is_call: bool
    options: list[tuple[_Option, Selector]]
    fallback: _Option


def explain_choices(passes: Sequence[Seen]) -> list[Choice]:
    contests: dict[tuple[str, object], dict[str, list[_Contest]]] = {}
    for seen in passes:
        for contest in (*_functions(seen), *_metadirectives(seen)):
            contests.setdefault(contest.key, {}).setdefault(seen.label, []).append(contest)
    choices = []
    for (name, _), by_target in contests.items():
        nests: dict[tuple[str, ...], dict[str, list[_Contest]]] = {}
        for seen in passes:
            for contest in by_target.get(seen.label, ()):
                constructs = seen.setting.unit.constructs_at(contest.token)
                nests.setdefault(constructs, {}).setdefault(seen.label, []).append(contest)
        choices += [_choice(name, constructs, nest, by_target, passes) for constructs, nest in nests.items()]
    return choices


def _functions(seen: Seen) -> Iterator[_Contest]:
    tokens = seen.setting.unit.tokens
    for family in find_families(seen.setting):
        calls = [index for index in uses(seen.setting.unit, family) if is_called(seen.setting.unit, index)]
        for overload in overloads(seen.setting, family):
            variants, bases = overload.variants, overload.bases
            key = (family.name, signature(tokens, variants[0].item) if tokens.cxx else None)
            options = [(_option(tokens, variant), variant.selector) for variant in variants]
            base = _Option("the base", _line(tokens.location(bases[-1].name_at)) if bases else None)
            for index in calls or [tokens.count]:
                yield _Contest(key, index, bool(calls), options, base)


def _option(tokens: Tokens, variant: Variant) -> _Option:
    name = str(variant.selector) if variant.directive < 0 else f"{variant.name}: {variant.selector}"
    return _Option(name, _line(tokens.location(variant.declared_at)))


def _metadirectives(seen: Seen) -> Iterator[_Contest]:
    tokens = seen.setting.unit.tokens
    for index in tokens.pragmas:
        directive = tokens.directive(index)
        if not directive or directive.name not in ("metadirective", "begin metadirective"):
            continue
        location = _line(tokens.location(index))
        clauses = [split_outside_brackets(when, ":") for when in directive.arguments("when")]
        # Among equal scores, a written directive comes before an implied `nothing`.
        clauses.sort(key=lambda clause: not clause[-1])
        selectors = [(seen.setting.of_pass.reader.read(clause[0], location), clause[-1]) for clause in clauses]
        options = [(_Option(f"{selector}: {written or 'nothing'}", None), selector) for selector, written in selectors]
        fallback = "".join(directive.arguments("otherwise", "default")) or "nothing"
        yield _Contest(("metadirective", location), index, True, options, _Option(f"otherwise: {fallback}", None))


def _line(location: Location) -> Location:
    return location._replace(column=1)


def _choice(
    name: str,
    constructs: tuple[str, ...],
    nest: dict[str, list[_Contest]],
    everywhere: dict[str, list[_Contest]],
    passes: Sequence[Seen],
) -> Choice:
    contests = [found[0] for found in everywhere.values()]
    options = dict.fromkeys(option for contest in contests for option, _ in contest.options)
    candidates = {option: Candidate(*option, {seen.label: ELIDED for seen in passes}, []) for option in options}
    fallback = max((contest.fallback for contest in contests), key=lambda option: option.location is not None)
    base = Candidate(*fallback, {seen.label: "" for seen in passes}, [])
    places = []
    for seen in passes:
        if seen.label in nest:
            _judge(seen, nest[seen.label][0], candidates, base)
            places += [
                _line(seen.setting.unit.tokens.location(found.token)) for found in nest[seen.label] if found.is_call
            ]
        elif seen.label in everywhere or name == "metadirective":
            for candidate in candidates.values():
                candidate.scores[seen.label] = "not here"
        else:
            base.wins.append(seen.label)
    return Choice(name, constructs, list(dict.fromkeys(places)), [*candidates.values(), base])


def _judge(seen: Seen, contest: _Contest, candidates: dict[_Option, Candidate], base: Candidate) -> None:
    rivals = [candidates[option] for option, _ in contest.options]
    ranked = seen.setting.rank_at(contest.token, [selector for _, selector in contest.options])
    for candidate in rivals:
        candidate.scores[seen.label] = "no match"
    for entry in ranked:
        rivals[entry.position].scores[seen.label] = (
            entry.score if entry.match.is_static else f"{entry.score} at run time"
        )
    # With run-time conditions, the winner is the one that is left when they all fail.
    certain = [rivals[entry.position] for entry in tried(ranked) if entry.match.is_static]
    (certain[0] if certain else base).wins.append(seen.label)
