from collections.abc import Iterator, Sequence
from functools import cache

from omppd.lint.analysis.flow import ScopedName
from omppd.lint.analysis.memory import Buffers
from omppd.lint.analysis.per_target_values import PerTargetValue, per_target_values
from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.unit.passes import Passes


def check(passes: Passes) -> Iterator[Finding]:
    if not passes.has_device_code:
        return
    memory = cache(Buffers)
    for host, device in passes.pairs:
        reported = set()
        if values := per_target_values(host, device, passes.configuration.sources):
            for value, variable, sized_at, indexed_at in _divergences(memory(host), memory(device), values):
                if variable not in reported:
                    reported.add(variable)
                    places = host.tokens.location(sized_at), device.tokens.location(indexed_at)
                    yield found_in(device, _diagnostic(value, variable.name, *places))


def _divergences(
    host: Buffers, device: Buffers, values: Sequence[PerTargetValue]
) -> Iterator[tuple[PerTargetValue, ScopedName, int, int]]:
    """Each variable that one value both sizes and indexes, with the host's token and the device's.

    A walk covers the whole unit. So the values are followed together, and by halves only if that finds something.
    """
    tokens = {index for value in values for index in value.on_host.tokens}
    sized = host.sized_on_host(tokens, {word for value in values for word in value.on_host.words})
    indexed = device.indexed_on_device({index for value in values for index in value.on_device.tokens})
    both = [variable for variable in indexed if variable in sized]
    if len(values) == 1:
        yield from ((values[0], variable, sized[variable], indexed[variable]) for variable in both)
    elif both:
        yield from _divergences(host, device, values[: len(values) // 2])
        yield from _divergences(host, device, values[len(values) // 2 :])


def _diagnostic(value: PerTargetValue, variable: str, sized_at: Location, indexed_at: Location) -> Diagnostic:
    on_host, on_device = value.on_host.value, value.on_device.value
    values = "another value there than" if on_host == on_device else f"{on_device} there but {on_host}"
    text = f"the kernel indexes '{variable}' with '{value.name}', which is {values} on the host"
    notes = (
        Note(f"the host sizes '{variable}' with its own value, from here", sized_at),
        Note("copy it into a variable on the host, and use the variable in the kernel"),
    )
    return Diagnostic(RULE.name, text, indexed_at, notes, "warning", (value.name, variable))


RULE = Rule(
    name="divergent-constant",
    severity="warning",
    in_a_build="not checked",
    finds="A per-target macro or constant that sizes memory on the host and indexes it in a kernel.",
    why="""
        The host allocates with its own value and the device steps with another, so the kernel overruns the buffer
        or reads the wrong rows. No type differs, so the layout check cannot see it. The rule follows both through
        assignments and calls inside the unit.
    """,
    example="""
        #include <stdlib.h>
        #pragma omp begin declare variant match(device={kind(gpu)})
        #define PITCH 32
        #pragma omp end declare variant
        #pragma omp begin declare variant match(device={kind(host)})
        #define PITCH 4
        #pragma omp end declare variant
        void fill(int rows) {
          int n = rows * PITCH, *a = calloc(n, sizeof *a);
          #pragma omp target map(a[0:n])
          for (int i = 0; i < rows; i++) a[i * PITCH] = 1;
        }
    """,
    remedy="""
        Copy the value into a variable on the host, and use the variable in the kernel.
    """,
    check=check,
)
