from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="bad-selector",
    severity="error",
    in_a_build="error",
    finds="A selector that the grammar or its restrictions forbid.",
    why="""
        No target can be judged against it. Compilers differ over what they do next, and some ignore the directive.
    """,
    example="""
        #pragma omp begin declare variant match(device={arch(nvptx), arch(amdgcn)})
        #pragma omp end declare variant
    """,
    remedy="""
        Write `SET={TRAIT(PROPERTY, ...), ...}`, with each set and each trait once. For either of two architectures,
        write two regions or `implementation={extension(match_any)}`.
    """,
)
