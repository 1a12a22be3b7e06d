import re
from collections.abc import Iterator
from functools import cache

from omppd.lint.analysis.expansions import expanded_tokens, per_target_macros
from omppd.lint.analysis.memory import Memory
from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject
from omppd.lint.view import View
from omppd.support.diagnostics import Diagnostic, Note
from omppd.support.text import IDENTIFIER
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS


def check(subject: Subject) -> Iterator[Finding]:
    sources = subject.bench.sources
    memory = cache(Memory)
    for host, device in subject.pairs:
        macros = [name for name in per_target_macros(host, device) if not _is_a_type(host, name)]
        if not macros or not subject.has_device_code:
            continue
        on_device = expanded_tokens(device, host, macros, sources)
        on_host = expanded_tokens(host, device, on_device, sources)
        # Macros are followed together, and apart only where that shows something: each walk covers the whole unit.
        groups = [list(on_host)] if on_host else []
        while groups:
            group = groups.pop()
            sized = memory(host).sized_on_host({index for macro in group for index in on_host[macro]}, group)
            indexed = memory(device).indexed_on_device({index for macro in group for index in on_device[macro]})
            both = [variable for variable in indexed if variable in sized]
            if both and len(group) > 1:
                groups += [group[len(group) // 2 :], group[: len(group) // 2]]
                continue
            for variable in both:
                places = (host, sized[variable]), (device, indexed[variable])
                yield device.found(_diagnostic(group[0], variable.name, *places))


def _is_a_type(view: View, macro: str) -> bool:
    """A type that differs is the layout check's business."""
    words = re.findall(IDENTIFIER, view.elided.macros[macro].definition)
    return bool(words) and words[0] in BUILTIN_TYPES | SPECIFIERS


def _diagnostic(macro: str, variable: str, sizing: tuple[View, int], indexing: tuple[View, int]) -> Diagnostic:
    (host, sized_at), (device, indexed_at) = sizing, indexing
    on_host, on_device = (view.elided.macros[macro].definition.strip() for view in (host, device))
    text = f"the kernel indexes '{variable}' with '{macro}', which is {on_device} there but {on_host} on the host"
    notes = (
        Note(f"the host sizes '{variable}' with its own value, from here", host.tokens.location(sized_at)),
        Note("copy the macro into a variable on the host, and use the variable in the kernel"),
    )
    return Diagnostic(RULE.name, text, device.tokens.location(indexed_at), notes, "warning", (macro, variable))


RULE = Rule(
    name="divergent-constant",
    severity="warning",
    in_a_build="not checked",
    finds="A per-target macro that sizes memory on the host and indexes it in a kernel.",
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
        Copy the macro into a variable on the host, and use the variable in the kernel.
    """,
    check=check,
)
