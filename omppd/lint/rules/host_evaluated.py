from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="host-evaluated",
    severity="warning",
    in_a_build="warning",
    finds="A per-target macro or constant in a clause that the host evaluates.",
    why="""
        The host computes `num_teams`, `thread_limit`, `device` and `if` before it launches the kernel. The value
        that it has on the device is never used.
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
)
