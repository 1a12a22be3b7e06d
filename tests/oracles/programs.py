"""Cases, and the files of a program that holds them."""

import random
import re
from typing import NamedTuple

from oracles import constants, routes, signatures
from oracles.case import Case, declare_target
from oracles.functions import Function
from oracles.uses import Uses
from oracles.views import REAL, in_twins, read

LANGUAGES = {"c": "c", "c++": "cpp"}
CASES = 54

_COMMON = """\
extern int two;
void show(const char *label, int host, int device);
""" + in_twins("extern int in_parallel;\n")
_MAIN = f"""\
#include <stdio.h>
int two = 2;
{in_twins("int in_parallel;")}
{declare_target("int switched_on = 1, switched_off = 0;")}
void show(const char *label, int host, int device) {{ printf("%s %d %d\\n", label, host, device); fflush(stdout); }}
"""


def _with_variants(case, library=None):
    uses = Uses(case, Function(case, library))
    for _ in range(3):
        routes.show_on_both(case, uses.statements())


def _with_variants_of_a_library_function(case):
    # The name is the whole program's, so each of a program's cases takes another.
    _with_variants(case, signatures.LIBRARY[(case.seed + case.number // len(_KINDS)) % len(signatures.LIBRARY)])


def _with_own_values(case):
    case.perhaps("in-header", "", 0.7)
    constants.define_width(case)
    for _ in range(2):
        routes.show_on_both(case, constants.own_value(case))


def _with_values_from_the_host(case):
    case.perhaps("in-header", "", 0.5)
    case.perhaps("may-be-refused", "", 0.2)
    constants.show_handed_over(case, constants.define_width(case))


def _with_nothing_that_differs(case):
    case.perhaps("in-header", "", 0.7)
    case.learn("no-regions")
    routes.show_on_both(case, f"r = {routes.lead_to(case, '(x + 40)')};")


_KINDS = [
    _with_variants,
    _with_own_values,
    _with_variants,
    _with_values_from_the_host,
    _with_variants_of_a_library_function,
    _with_variants,
    _with_own_values,
    _with_variants,
    _with_nothing_that_differs,
    _with_variants,
    _with_values_from_the_host,
    _with_variants,
    _with_variants,
]


def make_case(seed, language, number):
    case = Case(seed, language, number)
    _KINDS[number % len(_KINDS)](case)
    return case


def _parts(case):
    """The texts for its header, for the unit with its kernels, and for another unit."""

    def joined(*pieces):
        return "".join(f"{piece}\n" for piece in pieces if piece).replace("@", f"_{case.name}")

    include = f'#include "{case.name}.h"'
    return (
        joined(*case.header, *case.end_of_header),
        joined(include, *case.here, "void run@(void) {", *case.statements, "}", *case.end_of_here),
        joined(include, *case.elsewhere) if any(case.elsewhere) else "",
    )


def _tidy(text, view):
    return re.sub(r"\n\s*\n", "\n", read(text, view))


def source(case):
    """For a failure's message."""
    titles = (f"{case.name}.h", "its unit", "another unit")
    parts = "".join(f"// {title}\n{text}" for title, text in zip(titles, _parts(case), strict=True) if text)
    return _tidy(f"// {'; '.join(case.choices)}\n{parts}", REAL)


class Program(NamedTuple):
    seed: int
    language: str
    cases: list

    def without(self, names):
        return self._replace(cases=[case for case in self.cases if case.name not in names])

    def _homes(self, case):
        """Cases with nothing that differs have units of their own. `other` has kernels only in some programs."""
        if case.has("no-regions"):
            return "plain", "plain_other"
        return ("other", "main") if self.seed % 3 == 2 and case.number % 2 else ("main", "other")

    def files(self, view):
        types = signatures.C_TYPES + (signatures.CXX_TYPES if self.language == "c++" else "")
        files = {"common.h": types + _COMMON}
        units = {"main": _MAIN}
        for case in self.cases:
            files[f"{case.name}.h"], *texts = _parts(case)
            for unit, text in zip(self._homes(case), texts, strict=True):
                if text:
                    units[unit] = units.get(unit, "") + text
        units["main"] += "".join(f"void run_{case.name}(void);\n" for case in self.cases)
        units["main"] += "int main(void) {\n" + "".join(f"run_{case.name}();\n" for case in self.cases) + "}\n"
        files |= {self._file(unit): f'#include "common.h"\n{text}' for unit, text in units.items()}
        return {name: _tidy(text, view) for name, text in files.items()}

    def _file(self, unit):
        return f"{unit}.{LANGUAGES[self.language]}"

    def units(self):
        """In the order of the link, which decides whose copy of an inline function stays."""
        order = [self._file(unit) for unit in ("main", "other", "plain", "plain_other")]
        present = self.files(REAL)
        return [name for name in (order if self.seed % 2 else reversed(order)) if name in present]


def make_program(seed, language, numbers=range(CASES)):
    return Program(seed, language, [make_case(seed, language, number) for number in numbers])


def few_numbers(seed):
    """One case can hide a fault from another, by making its unit differ or its compile take the careful way."""
    return sorted(random.Random(seed).sample(range(CASES), 3))
