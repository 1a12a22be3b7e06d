"""A case is one kernel, drawn from the parts; a program is many, in three units."""

import random
import re
from typing import NamedTuple

from oracles.crossing.parts import CARRIERS, COMMON, IN_PLAIN_UNIT, OWN_MEMORY, ROUTES, SHAPES, USES

CASES = 24


class Case(NamedTuple):
    number: int
    shape: str
    differs: bool
    carrier: str
    own_memory: str  # empty where the kernel uses the host's
    routes: tuple[str, ...]
    use: str

    @property
    def must_build(self):
        return not self.differs or bool(self.own_memory)

    def spelled(self, text):
        shape = SHAPES[self.shape]
        text = re.sub(r"\bT\b", shape.spelling, text).replace("VALUE(", "VALUE@(")
        return text.replace("PER(", "PER(" if self.differs else "SAME(").replace("@", str(self.number))

    def in_own_file(self, text):
        """So that a message names its case."""
        return f'#line 1 "case{self.number}"\n{self.spelled(text)}\n'

    def declarations(self):
        shape = SHAPES[self.shape]
        return f"{shape.declaration}\n#define VALUE@(x) {shape.value}\n"

    def steps(self):
        names = [f"step{position}" for position in range(len(self.routes) + 1)]
        for route, source, target in zip(self.routes, names, names[1:], strict=False):
            yield [text.replace("FROM", source).replace("TO", target) for text in ROUTES[route][:2]]

    def kernel(self):
        carrier, use, steps = CARRIERS[self.carrier], USES[self.use], list(self.steps())
        start = f"void *step0 = (void *){carrier.address};"
        if self.own_memory:
            # The host's memory is used too, through helpers that the kernel's own goes through.
            start = f"""{OWN_MEMORY[self.own_memory]} memset(start, 0, 128); VALUE(start[1]) = 20 + one;
                more = *(char *)same_twice((void *){carrier.address}); void *step0 = start;"""
        lines = [
            self.declarations(),
            "#pragma omp declare target",
            *(carrier.outside, use.outside, *(outside for _, outside in steps)),
            "#pragma omp end declare target",
            "static void case@(int one) {",
            "double storage[32] = {0}; int result = 0;",
            "" if self.own_memory else "VALUE(((T *)storage)[1]) = 7 + @;",
            carrier.before,
            f"#pragma omp target map(from: result) {carrier.clauses}",
            "{ int seen = 0, more = 0;",
            *(start, *(code for code, _ in steps), f"void *at = step{len(steps)};"),
            use.code,
            "result = seen + more; }",
            carrier.after,
            'printf("@ %d %d\\n", result, (int)VALUE(((T *)storage)[1])); }',
        ]
        return self.in_own_file("\n".join(lines))

    def elsewhere(self):
        code = USES[self.use].elsewhere
        return self.in_own_file(self.declarations() + _for_devices(code)) if code else ""


def _for_devices(code):
    return f"#pragma omp declare target\n{code}\n#pragma omp end declare target\n"


def draw_cases(seed, cxx):
    rng = random.Random(f"{seed} {cxx}")

    def dealt(parts):
        """Each part comes up before any comes again."""
        names = [name for name, part in parts.items() if cxx or not getattr(part, "needs_cxx", False)]
        while True:
            yield from rng.sample(names, len(names))

    shapes, carriers, own, routes, uses = map(dealt, (SHAPES, CARRIERS, OWN_MEMORY, ROUTES, USES))
    cases = []
    for number in range(CASES):
        kind = rng.choice(["crosses", "crosses", "crosses", "own", "own", "agrees"])
        steps = tuple(next(routes) for _ in range(rng.randrange(3)))
        own_memory = next(own) if kind == "own" else ""
        cases.append(Case(number, next(shapes), kind != "agrees", next(carriers), own_memory, steps, next(uses)))
    return cases


def write_program(project, cases, cxx):
    """Returns the names of its units."""
    suffix = ".cpp" if cxx else ".c"
    start = '#include "common.h"\n#define SAME(host, device) host\n'
    per_target = "#ifdef __nvptx__\n#define PER(host, device) device\n#else\n#define PER(host, device) host\n#endif\n"
    calls = " ".join(f"case{case.number}(argc);" for case in cases)
    main = f'#line 1 "main"\nint main(int argc, char **argv) {{ {calls} }}\n'
    elsewhere = _for_devices("void *same_elsewhere(void *p) { return (char *)p + PER(0, 0 * 1); }")
    units = {
        "main": start + per_target + "".join(case.kernel() for case in cases) + main,
        "other": start + per_target + elsewhere + "".join(case.elsewhere() for case in cases),
        "plain": _for_devices(IN_PLAIN_UNIT),
    }
    project.write("common.h", COMMON.encode())
    return [project.write(name + suffix, text.encode()) for name, text in units.items()]
