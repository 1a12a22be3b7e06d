"""An object that is misread at the end of its journey is refused. One that stays on the device builds, and is right.

Every payload goes each way by every carrier, and a sample of them by two. OMPPD_ORACLE_SEEDS=N, or FIRST-LAST, asks for
the long mode: larger samples, by two carriers and by three, in both languages.
"""

import random
import re

import pytest

from oracles.crossing.journeys import all_journeys, program
from oracles.seeds import long_seeds
from project import NVPTX


def runs():
    if not long_seeds():
        return [(0, "a.c"), (1, "a.cpp")]
    return [(seed, name) for seed in long_seeds() for name in ("a.c", "a.cpp")]


def drawn(seed):
    if not seed:
        return [journey for journey in all_journeys(1) if not journey.is_mirrored]
    rng = random.Random(seed)
    if not long_seeds():
        return rng.sample(all_journeys(2), 40)
    return rng.sample(all_journeys(2), 150) + rng.sample(all_journeys(3), 50)


def refused(journeys, messages):
    errors = re.findall(r"^.*\berror\b.*", messages, re.MULTILINE)
    assert all("[layout-mismatch]" in error for error in errors), messages
    numbers = re.findall(r"the kernel in 'journey(\d+)'", messages)
    return {journeys[int(number)] for number in numbers}


@pytest.mark.parametrize(("seed", "name"), runs())
def test_what_is_misread_is_refused(project, seed, name):
    journeys = [journey for journey in drawn(seed) if journey.way != "stays"]
    project.write(name, program(journeys).encode())
    missed = set(journeys) - refused(journeys, project.refusal(NVPTX, "-w", "-c", name))
    assert not missed, "\n".join(map(str, sorted(missed)))


@pytest.mark.parametrize(("seed", "name"), runs())
def test_what_stays_on_the_device_is_right(project, seed, name):
    journeys = [journey for journey in drawn(seed) if journey.way == "stays"]
    project.write(name, program(journeys).encode())
    built = project.cc(NVPTX, "-w", name, "-o", "program", status=None)
    assert not built.returncode, "\n".join(map(str, sorted(refused(journeys, built.stderr)))) or built.stderr
    assert project.prints().split() == ["2"] * len(journeys)
