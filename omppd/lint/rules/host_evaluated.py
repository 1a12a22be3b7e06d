from collections.abc import Iterator

from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject
from omppd.unit.launch_clauses import host_evaluated


def check(subject: Subject) -> Iterator[Finding]:
    for host, device in subject.pairs:
        if device.text.lowered is not host.text.lowered:
            yield from map(device.found, host_evaluated(subject.bench.sources, host.text, device.text))


RULE = Rule(
    name="host-evaluated",
    severity="warning",
    in_a_build="warning",
    finds="A per-target macro in a clause that the host evaluates.",
    why="""
        The host computes `num_teams`, `thread_limit`, `device` and `if` before it launches the kernel. The value
        that the macro has on the device is never used.
    """,
    example="""
        #pragma omp begin declare variant match(device={kind(gpu)})
        #define TEAMS 108
        #pragma omp end declare variant
        #pragma omp begin declare variant match(device={kind(host)})
        #define TEAMS 1
        #pragma omp end declare variant
        void run(void) {
          #pragma omp target teams num_teams(TEAMS)
          ;
        }
    """,
    remedy="""
        Choose the value on the host at run time, or leave the clause out and let the run time choose.
    """,
    check=check,
)
