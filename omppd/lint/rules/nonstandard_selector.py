from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="nonstandard-selector",
    severity="warning",
    in_a_build="warning",
    finds="A selector in an informal spelling.",
    why="""
        omppd reads `arch=NVPTX` or `isa=sm70` as its author meant it, but no compiler does.
    """,
    example="""
        #pragma omp begin declare variant match(device={arch=NVPTX})
        #pragma omp end declare variant
    """,
    remedy="""
        Use the standard spelling, which the finding gives.
    """,
)
