from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="unknown-trait",
    severity="warning",
    in_a_build="warning",
    finds="A kind, arch, isa or vendor that no trait file knows.",
    why="""
        An unknown name matches nothing, so one typing mistake removes the region from every target.
    """,
    example="""
        #pragma omp begin declare variant match(device={arch(nvtpx)})
        #define WARP 32
        #pragma omp end declare variant
    """,
    remedy="""
        Correct the name; the finding gives the nearest. For a device of your own, write a trait file and name its
        folder with `--selectors`.
    """,
)
