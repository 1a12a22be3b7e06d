from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="unsupported",
    severity="error",
    in_a_build="error",
    finds="A valid directive that neither omppd nor this compiler can honour.",
    why="""
        Dropping the directive would give a program that builds and runs the wrong code, so omppd refuses it by
        name.
    """,
    example="""
        #pragma omp begin declare variant match(device={kind(gpu)})
        int main(void) { return 0; }
        #pragma omp end declare variant
    """,
    remedy="""
        The finding's note gives the way out for each case. Mostly, move what differs into a free function that has
        the variants.
    """,
)
