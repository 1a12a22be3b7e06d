"""Generated programs print what their twins print.

OMPPD_ORACLE_SEEDS=N, or FIRST-LAST, asks for the long mode: each of those seeds at both levels, whole and in part.
"""

import pytest

from oracles import judge
from oracles.programs import CASES, LANGUAGES, few_numbers, make_program
from oracles.seeds import long_seeds

LEVELS = ["-O0", "-O2"]


def runs():
    if not long_seeds():
        # These two differ in the order of the link, and in whether the second unit has kernels.
        return [(12, "-O0", "whole"), (17, "-O2", "whole")]
    return [(seed, level, extent) for seed in long_seeds() for level in LEVELS for extent in ("whole", "part")]


@pytest.mark.parametrize(("seed", "level", "extent"), runs())
@pytest.mark.parametrize("language", LANGUAGES)
def test_a_program_prints_what_its_twins_print(project, language, seed, level, extent):
    program = make_program(seed, language, range(CASES) if extent == "whole" else few_numbers(seed))
    if found := judge.faults(project, program, level):
        pytest.fail(judge.report(project, program, found, [level]), pytrace=False)
