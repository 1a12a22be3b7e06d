"""An object that is misread at the end of its journey is refused. One that stays on the device builds, and is right.

Every payload goes each way by every carrier, and a sample of them by two. OMPPD_ORACLE_SEEDS=N, or FIRST-LAST, asks for
the long mode: larger samples, by two carriers and by three, in both languages.
"""

import random
import re

import pytest

from oracles.crossing.journeys import all_journeys, write_program
from oracles.seeds import long_seeds
from project import NVPTX


def runs():
    if not long_seeds():
        return [(0, ".c"), (1, ".cpp")]
    return [(seed, name) for seed in long_seeds() for name in (".c", ".cpp")]


def drawn(seed):
    if not seed:
        return [journey for journey in all_journeys(1) if not journey.is_mirrored]
    rng = random.Random(seed)
    if not long_seeds():
        return rng.sample(all_journeys(2), 40)
    return rng.sample(all_journeys(2), 150) + rng.sample(all_journeys(3), 50)


def refused(built):
    """The numbers of the journeys that a build's messages name."""
    errors = re.findall(r"^.*\berror\b.*", built.stderr, re.MULTILINE)
    assert all("[layout-mismatch]" in error for error in errors), built.stderr
    assert bool(errors) == bool(built.returncode), built.stderr
    return {int(re.search(r"journey(\d+)", error)[1]) for error in errors}


def build(project, journeys, suffix):
    units = write_program(project, journeys, suffix)
    return project.cc(NVPTX, "-w", *units, "-o", "program", status=None)


@pytest.mark.parametrize(("seed", "suffix"), runs())
def test_what_is_misread_is_refused(project, seed, suffix):
    """Those that the compile refuses go first, and then those that the link does."""
    left = dict(enumerate(journey for journey in drawn(seed) if journey.way != "stays"))
    while left:
        numbers = refused(build(project, left, suffix))
        assert numbers & left.keys(), "\n".join(map(str, left.values()))
        left = {number: journey for number, journey in left.items() if number not in numbers}


@pytest.mark.parametrize(("seed", "suffix"), runs())
def test_what_stays_on_the_device_is_right(project, seed, suffix):
    journeys = dict(enumerate(journey for journey in drawn(seed) if journey.way == "stays"))
    false_alarms = [journeys[number] for number in sorted(refused(build(project, journeys, suffix)))]
    assert not false_alarms, "\n".join(map(str, false_alarms))
    assert project.prints().split() == ["2"] * len(journeys)
