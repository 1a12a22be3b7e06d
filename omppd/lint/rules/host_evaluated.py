from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="host-evaluated",
    severity="warning",
    in_a_build="warning",
    finds="A per-target macro or constant in a clause that the host evaluates.",
    why="""
        The host computes `device`, `if`, and a `num_teams` or `thread_limit` that is no constant, before it launches
        the kernel. The value that the macro or constant has on the device is never used.
    """,
    example="""
        #pragma omp begin declare variant match(device={kind(gpu)})
        #define TEAMS 108
        #pragma omp end declare variant
        #pragma omp begin declare variant match(device={kind(host)})
        #define TEAMS 1
        #pragma omp end declare variant
        void run(int n) {
          #pragma omp target teams num_teams(n / TEAMS)
          ;
        }
    """,
    remedy="""
        Make the whole value a constant, which each device then has for itself. Or ask the device for its value
        with a small kernel, and compute from that.
    """,
)
