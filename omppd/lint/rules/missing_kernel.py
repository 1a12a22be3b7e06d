from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="missing-kernel",
    severity="error",
    in_a_build="error",
    finds="A kernel that the host launches, but that a device's code lacks.",
    why="""
        The host would ask the device for a kernel that its image does not hold.
    """,
    example="""
        void run(int *out) {
        #ifndef __NVPTX__
          #pragma omp target map(out[0:1])
        #endif
          *out = 1;
        }
    """,
    remedy="""
        Keep the directive for every target, and put what differs inside it or in a function's variants.
    """,
    needs_compiler=True,
)
