"""Each case is refused, or prints what its twin with one layout prints.

Only a type that differs and crosses may be refused. The twin is the same source, built without OpenMP.
OMPPD_ORACLE_SEEDS=N, or FIRST-LAST, asks for the long mode: each of those seeds in both languages at both levels.
"""

import re

import pytest

from oracles.crossing.cases import draw_cases, write_program
from oracles.seeds import long_seeds
from project import NVPTX


def runs():
    if not long_seeds():
        return [(1, "c", "-O2"), (2, "c++", "-O0")]
    seeds = long_seeds()
    return [(seed, language, level) for seed in seeds for language in ("c", "c++") for level in ("-O0", "-O2")]


def refused_cases(messages):
    """An error in a helper that all cases share has its case's number in the type's name, or in a note."""
    errors = re.findall(r"^.*\berror\b.*(?:\n(?!.*\berror\b).*)*", messages, re.MULTILINE)
    assert errors, messages
    assert all("[layout-mismatch]" in error for error in errors), messages
    return {int(re.search(r"\b(?:case|real|count)(\d+)", error)[1]) for error in errors}


def build_without_refused(project, cases, cxx, level):
    """Returns the cases that are left. Those that the compile refuses go first, and then those that the link does."""
    compiled = {}
    while True:
        units = write_program(project, cases, cxx)
        texts = {unit: (project / unit).read_text() for unit in units}
        changed = [unit for unit in units if compiled.get(unit) != texts[unit]]
        completed = project.cc(NVPTX, level, "-w", "-fno-strict-aliasing", "-c", *changed, status=None)
        if not completed.returncode:
            compiled = texts
            objects = [unit.rpartition(".")[0] + ".o" for unit in units]
            completed = project.cc(*objects, "-o", "program", cxx=cxx, status=None)
        if not completed.returncode:
            return cases
        refused = refused_cases(completed.stderr)
        false_alarms = [case for case in cases if case.number in refused and case.must_build]
        assert not false_alarms, f"{false_alarms}\n{completed.stderr}"
        assert any(case.number in refused for case in cases), completed.stderr
        cases = [case for case in cases if case.number not in refused]


@pytest.mark.parametrize(("seed", "language", "level"), runs())
def test_a_case_is_refused_or_right(project, seed, language, level):
    cxx = language == "c++"
    cases = build_without_refused(project, draw_cases(seed, cxx), cxx, level)
    plain = project.compiler.cxx if cxx else project.compiler.c
    project.run(plain, "-w", *write_program(project, cases, cxx), "-o", "twin")
    printed, expected = (project.run(name).stdout.splitlines() for name in ("./program", "./twin"))
    assert len(expected) == len(cases) > 0
    wrong = [(case, *lines) for case, *lines in zip(cases, printed, expected, strict=True) if lines[0] != lines[1]]
    assert not wrong
