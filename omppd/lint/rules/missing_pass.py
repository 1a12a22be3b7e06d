from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="missing-pass",
    severity="error",
    in_a_build="error",
    finds="An object that lacks a target that the link builds.",
    why="""
        The link cannot make that target's image, since the object holds no code for it. Lint checks the objects and
        libraries that it is given against `--targets`, or else against the targets of the objects among them, as a
        link would.
    """,
    example="""
        omppdcc -fopenmp --omppd-targets=nvptx@cpu -c kernel.c
        omppd lint --targets nvptx@cpu,amdgcn@cpu kernel.o
    """,
    remedy="""
        Compile every unit of a program with the same `--omppd-targets`.
    """,
    example_language="sh",
)
