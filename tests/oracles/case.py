"""A case under construction.

In its text, `@` ends a name that belongs to the case, and `@@` a name that belongs to one row of a table. Words in
capitals are placeholders, which the module that owns the table explains.
"""

import random
import re
from typing import NamedTuple


class Form(NamedTuple):
    """A row of a table. `needs` lists the facts that must hold, or with `!` that must not."""

    name: str
    needs: str
    code: str
    outside: str = ""  # what the code needs at file scope
    elsewhere: str = ""  # what another unit defines
    later: str = ""  # what this unit defines behind the kernel


def declare_target(text):
    return f"#pragma omp declare target\n{text}\n#pragma omp end declare target\n"


def fill(text, **values):
    return re.sub(r"\b[A-Z_]+\b", lambda word: values.get(word[0], word[0]), text)


class Case:
    def __init__(self, seed, language, number):
        # A generator of its own makes a case the same alone as among others.
        self.random = random.Random(f"{seed} {language} {number}")
        self.seed = seed
        self.number = number
        self.name = f"c{number:03}"
        self.facts = {language}
        self.choices = []
        self.header = []
        self.here = []  # in the unit that has the case's kernels
        self.elsewhere = []  # in another unit
        self.end_of_header = []
        self.end_of_here = []
        self.statements = []  # of the function that runs the case
        self._forms = 0

    def has(self, needs):
        return all((need.removeprefix("!") in self.facts) != need.startswith("!") for need in needs.split())

    def learn(self, facts):
        self.facts.update(facts.split())

    def chance(self, probability):
        return self.random.random() < probability

    def perhaps(self, fact, needs, probability):
        if self.chance(probability) and self.has(needs):
            self.learn(fact)
            self.choices.append(fact)

    def one_of(self, *options):
        return self.random.choice(options)

    def choose(self, table):
        """A row that the facts allow. Rows that need more are allowed less often, so they weigh more."""
        rows = [row for row in table if self.has(row.needs)]
        weights = [1 + 2 * sum(need[0] != "!" and need not in ("c", "c++") for need in r.needs.split()) for r in rows]
        (row,) = self.random.choices(rows, weights)
        self.choices.append(row.name)
        return row

    @property
    def place(self):
        """Where the next declaration goes: what builds on something outside the header cannot stand in it."""
        return self.header if self.has("in-header") else self.here

    def add(self, form, expand=str):
        """Put a form's declarations in their places, and return its code. LOCAL and INLINE are what linkage asks."""
        self._forms += 1
        suffix = f"_{self._forms}@"
        if self.has("in-header"):
            local, inline = self.one_of("static inline", "inline" if self.has("c++") else "static"), "inline"
        else:
            local, inline = self.one_of("static", ""), ""

        def finished(text):
            return fill(expand(text), LOCAL=local, INLINE=inline).replace("@@", suffix)

        code, outside, elsewhere, later = map(finished, (form.code, form.outside, form.elsewhere, form.later))
        self.place.append(outside)
        self.elsewhere.append(elsewhere)
        self.end_of_here.append(later)
        return code

    def show(self, statements):
        """Run statements that set `host` and `device`, and print both under a label that names the case."""
        label = f"{self.name}.{len(self.statements)}"
        self.statements.append(f'{{\nint x = two, host, device;\n{statements}\nshow("{label}", host, device);\n}}')
