from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="routine-mismatch",
    severity="error",
    in_a_build="error",
    finds="An OpenACC routine level or launch shape that differs by target.",
    why="""
        The host fixes how many gangs, workers and lanes a kernel is launched with. Device code that was compiled
        for another shape computes wrong results. The rule applies under `-fopenacc`.
    """,
    example="""
        #ifdef __NVPTX__
        #pragma acc routine vector
        #else
        #pragma acc routine seq
        #endif
        int next(int x) { return x + 1; }
        void run(int *out) {
          #pragma acc parallel copy(out[0:1])
          *out = next(*out);
        }
    """,
    remedy="""
        Give every target the same clauses.
    """,
    needs_compiler=True,
)
