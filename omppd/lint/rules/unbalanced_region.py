from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="unbalanced-region",
    severity="error",
    in_a_build="error",
    finds="A `begin` with no `end`, or the reverse.",
    why="""
        A region that never ends takes the rest of the unit with it, so each target that drops it loses all that
        code. Pragmas are counted after preprocessing, so the two ends may come from macros or stand in different
        headers.
    """,
    example="""
        #pragma omp begin declare variant match(device={arch(nvptx)})
        #define WARP 32
    """,
    remedy="""
        Add the missing pragma. If one end stands inside an `#if`, give the other the same condition.
    """,
)
