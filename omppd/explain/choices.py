"""The decisions that lowering made in each pass, set side by side: each variant's score, and the winner."""

from collections.abc import Mapping, Sequence

from omppd.explain.model import ELIDED, Candidate, ChoiceTable
from omppd.unit.passes import PassText
from omppd.variants.decisions import METADIRECTIVE, Decision, Option

_ByTarget = Mapping[str, Sequence[Decision]]


def explain_choices(texts: Sequence[PassText]) -> list[ChoiceTable]:
    """One for each function or metadirective, and for each group of calls that get the same answers."""
    subjects: dict[tuple[str, object], dict[str, list[Decision]]] = {}
    for text in texts:
        for decision in text.decisions():
            subjects.setdefault((decision.name, decision.identity), {}).setdefault(text.label, []).append(decision)
    labels, choices = [text.label for text in texts], []
    for (name, _), by_target in subjects.items():
        choices += [_choice(name, calls, by_target, labels) for calls in _alike(by_target)]
    return choices


def _alike(by_target: _ByTarget) -> list[_ByTarget]:
    """The calls, in groups that stand in the same constructs and have the same scores in each pass."""
    by_place: dict[object, dict[str, Decision]] = {}
    for label, decisions in by_target.items():
        for decision in decisions:
            by_place.setdefault((decision.constructs, decision.place), {}).setdefault(label, decision)
    groups: dict[tuple[str, ...], list[dict[str, list[Decision]]]] = {}
    for calls in by_place.values():
        nest = groups.setdefault(next(iter(calls.values())).constructs, [])
        group = next((group for group in nest if _fits(calls, group)), None)
        if group is None:
            nest.append(group := {})
        for label, decision in calls.items():
            group.setdefault(label, []).append(decision)
    return [group for nest in groups.values() for group in nest]


def _fits(calls: Mapping[str, Decision], group: _ByTarget) -> bool:
    pairs = [(calls[label], group[label][0]) for label in calls if label in group]
    return all(_scores(one) == _scores(other) and one.winner == other.winner for one, other in pairs)


def _choice(name: str, calls: _ByTarget, by_target: _ByTarget, labels: Sequence[str]) -> ChoiceTable:
    constructs = next(iter(calls.values()))[0].constructs
    firsts = [decisions[0] for decisions in by_target.values()]
    options = dict.fromkeys(option for decision in firsts for option in decision.options)
    candidates = {option: _candidate(name, option, dict.fromkeys(labels, ELIDED)) for option in options}
    # Not every pass need declare the base.
    fallback = max((decision.fallback for decision in firsts), key=lambda option: option.location is not None)
    base = _candidate(name, fallback, dict.fromkeys(labels, ""))
    places = []
    for label in labels:
        here = calls.get(label, ())
        places += [decision.place for decision in here if decision.place]
        if here:
            for option, score in _scores(here[0]).items():
                candidates[option].scores[label] = score
            candidates.get(here[0].winner, base).wins.append(label)
        elif label in by_target or name == METADIRECTIVE:
            for candidate in candidates.values():
                candidate.scores[label] = "not here"
        else:
            # This pass has elided every variant.
            base.wins.append(label)
    return ChoiceTable(name, constructs, list(dict.fromkeys(places)), [*candidates.values(), base])


def _candidate(name: str, option: Option, scores: dict[str, int | str]) -> Candidate:
    if name == METADIRECTIVE:
        title = f"{option.selector or 'otherwise'}: {option.text or 'nothing'}"
    elif option.selector:
        title = f"{option.text}: {option.selector}" if option.text else str(option.selector)
    else:
        title = "the base"
    return Candidate(title, option.location, scores, [])


def _scores(decision: Decision) -> dict[Option, int | str]:
    scores: dict[Option, int | str] = dict.fromkeys(decision.options, "no match")
    for entry in decision.ranked:
        when = "by instance" if entry.match.is_constant else "at run time"
        score = f"{entry.score} + {entry.open_score}" if entry.open_score else entry.score
        scores[decision.options[entry.position]] = score if entry.match.is_static else f"{score} {when}"
    return scores
