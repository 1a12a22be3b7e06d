from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="capture-mismatch",
    severity="error",
    in_a_build="error",
    finds="A kernel that cannot get the same arguments on the host and on a device.",
    why="""
        The host packs a kernel's arguments and the device unpacks them. omppd repairs a kernel that mentions other
        variables on some target, but it cannot pass a variable that the host does not have.
    """,
    example="""
        void run(int *out) {
        #ifdef __NVPTX__
          int bias = 1;
        #endif
          #pragma omp target map(out[0:1])
          {
        #ifdef __NVPTX__
            *out += bias;
        #endif
            *out += 1;
          }
        }
    """,
    remedy="""
        Declare each variable that the kernel uses for every target, or declare it inside the kernel.
    """,
    needs_compiler=True,
)
