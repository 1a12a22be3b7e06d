"""Selectors, and a model of which variant a call gets. It shares nothing with omppd."""

from typing import NamedTuple

from oracles.views import by_view

BASE_MARK = 100

HOST_TRAITS = {"kind(host)", "kind(any)"}
DEVICE_TRAITS = {"kind(nohost)", "kind(gpu)", "kind(any)", "arch(nvptx)", "isa(sm_80)"}
SWITCHES = "extern int switched_on, switched_off;"


class Selector(NamedTuple):
    device: tuple = ()
    parallel: bool = False
    condition: str = ""
    score: int = 0

    def __str__(self):
        sets = [
            self.parallel and "construct={parallel}",
            self.device and f"device={{{', '.join(self.device)}}}",
            self.condition and f"user={{condition(score({self.score}): {self.condition})}}",
        ]
        return ", ".join(filter(None, sets))


class Variant(NamedTuple):
    selector: Selector
    mark: int  # what it adds to its result, so that the output tells who was called


ON_HOST, OFF_HOST, ANYWHERE = (Selector((f"kind({kind})",)) for kind in ("host", "nohost", "any"))
FIXED = [
    ON_HOST,
    OFF_HOST,
    ANYWHERE,
    Selector(("kind(gpu)",)),
    Selector(("arch(nvptx)",)),
    Selector(("arch(amdgcn)",)),
    Selector(("isa(sm_80)",)),
    Selector(("kind(nohost)", "arch(nvptx)")),
    Selector(condition="1", score=70),
    Selector(condition="0", score=80),
]
BY_CONSTRUCT = [Selector(parallel=True), Selector(("kind(nohost)",), parallel=True)]
AT_RUN_TIME = [Selector(condition="switched_on", score=50), Selector(condition="switched_off", score=90)]


def _score(selector, constructs):
    """The rule for strict subsets is left out: among these selectors, a superset scores higher anyway."""
    worth = {"kind": 1, "arch": 2, "isa": 4}
    device = sum(worth[trait.partition("(")[0]] for trait in selector.device if trait != "kind(any)")
    construct = 2 ** constructs.index("parallel") if selector.parallel else 0
    return 1 + construct + device * 2 ** len(constructs) + selector.score


def _mark(variants, traits, constructs):
    matching = [
        variant
        for variant in variants
        if set(variant.selector.device) <= traits and (not variant.selector.parallel or "parallel" in constructs)
    ]
    # The sort is stable, so a tie goes to the first in the source.
    matching.sort(key=lambda variant: -_score(variant.selector, constructs))
    tests = "".join(f"{selector.condition or 1} ? {mark} : " for selector, mark in matching)
    return f"({tests}{BASE_MARK})"


def winning_mark(variants):
    """For the twins: an expression for the winner's mark. They set `in_parallel` around calls in that construct."""

    def on(traits, constructs):
        outside, inside = _mark(variants, traits, constructs), _mark(variants, traits, [*constructs, "parallel"])
        return outside if inside == outside else f"(in_parallel ? {inside} : {outside})"

    return by_view("", on(HOST_TRAITS, []), on(DEVICE_TRAITS, ["target"]))
