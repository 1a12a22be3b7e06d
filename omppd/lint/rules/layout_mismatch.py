from omppd.lint.rules.rule import Rule

RULE = Rule(
    name="layout-mismatch",
    severity="error",
    in_a_build="error",
    finds="A type, variable or array section that host and device share, but lay out differently.",
    why="""
        Mapping copies bytes. If the two sides disagree on a size, an alignment, an offset, a member's type or an
        enumerator's value, the device reads garbage and nothing says so. A type that only one side uses may differ
        freely.
    """,
    example="""
        #pragma omp begin declare variant match(device={kind(gpu)})
        #define REAL float
        #pragma omp end declare variant
        #pragma omp begin declare variant match(device={kind(host)})
        #define REAL double
        #pragma omp end declare variant
        struct point { REAL x, y; };
        void move(struct point *p) {
          #pragma omp target map(p[0:1])
          p->y += 1;
        }
    """,
    remedy="""
        Make the type the same for every target, or do not share it: map a common type, and convert inside the kernel.
    """,
    needs_compiler=True,
)
