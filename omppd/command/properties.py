"""What groups of options have in common, which decides the steps that get them. Cheap to import.

flags.without(HOST_ONLY)        -O2 --coverage -g3 -Wall  ->  -O2 -Wall
"""


class Property:
    """In its spellings, a trailing `*` stands for any ending, `[no-]` for both forms, and `!` marks an exception."""

    def __init__(self, spellings: str) -> None:
        words = [word.replace("[no-]", form) for word in spellings.split() for form in ("", "no-")]
        self._whole = {word for word in words if not word.endswith("*")}
        self._prefixes = tuple({word[:-1] for word in words if word.endswith("*")})
        self._exceptions = tuple(prefix[1:] for prefix in self._prefixes if prefix.startswith("!"))

    def holds_for(self, option: str, value: str) -> bool:
        joined = option + value
        return option in self._whole or (joined.startswith(self._prefixes) and not joined.startswith(self._exceptions))


# They change which programs and standard headers the compiler uses.
CHOOSES_PROGRAMS = Property(
    """-B --sysroot* -isysroot -specs* --specs* -target --target=* --config* -resource-dir* -stdlib=* --stdlib*
    --gcc-toolchain=* --gcc-install-dir=* -m32 -mx32"""
)
# Many builds give each source its own, and they say nothing about the compiler or the targets.
PER_SOURCE = Property("-W* -frandom-seed=* -MJ -dumpbase* -dumpdir* --serialize-diagnostics* -aux-info*")

VERBOSE = Property("-v --verbose")
# The compiler prints or records its command line, so the user would see any flag that omppd adds.
SHOWS_ARGUMENTS = Property("-v --verbose -MJ -fverbose-asm -grecord-command-line -frecord-command-line")
# Clang's driver removes these files first, even for a link, which writes none of them.
REMOVED_AT_START = Property("-MJ --serialize-diagnostics -serialize-diagnostics")
SAVES_TEMPORARIES = Property("-save-temps* --save-temps*")
# They make the compiler write a report or a further file, which only the host's pass may do.
SIDE_OUTPUT = Property(
    """-v --verbose -Q -time -dumpdir -dumpbase -dumpbase-ext -aux-info -MJ --serialize-diagnostics -save-temps*
    -serialize-diagnostics -gen-cdb-fragment-path -fmodule-output*
    --save-temps* -fdump-* -fopt-info* -fstack-usage* -fcallgraph-info* -ftime-report* -ftime-trace* -fmem-report*
    -fsave-optimization-record* -Rpass* -Rremark* -Wa,-a* -fcompare-debug*"""
)
SHAPES_MESSAGES = Property(
    """-W* -w -pedantic* --pedantic* --no-warnings -fanalyzer* -f[no-]diagnostics-* -f[no-]message-length*
    -f[no-]max-errors* -f[no-]error-limit* -f[no-]show-*"""
)

# Profiling, debug information, link-time optimisation and the assembler. omppd sets these itself for a device's pass.
HOST_ONLY = Property(
    """-g* !-gcc* -p -pg --coverage -coverage -f[no-]profile-* !-fprofile-prefix* -f[no-]test-coverage
    -f[no-]coverage-mapping -f[no-]condition-coverage -f[no-]path-coverage* -f[no-]auto-profile*
    -f[no-]branch-probabilities -f[no-]instrument-functions* -f[no-]lto* -f[no-]fat-lto* -f[no-]debug-types-section
    -f[no-]emit-struct-debug* -f[no-]split-stack -f[no-]whole-program* -f[no-]preprocessed
    -f[no-]integrated-as -no-integrated-as -integrated-as"""
)
DEBUG_LEVEL = Property(
    "-g -g0 -g1 -g2 -g3 -ggdb* -glldb -gdwarf -gdwarf-2 -gdwarf-3 -gdwarf-4 -gdwarf-5 -gline-tables-only"
)
RECORDS_MACROS = Property("-g3 -ggdb3 -fdebug-macro")
MAPS_MACRO_PATHS = Property("-ffile-prefix-map=* -fmacro-prefix-map=*")
MAPS_DEBUG_PATHS = Property("-ffile-prefix-map=* -fdebug-prefix-map=*")

# They may change what a type is, with no change in the text. The layout check tells whether one does, so this leaves
# out only those that cannot.
MAY_SHAPE_TYPES = Property(
    """-f* -std=* --std=* -ansi --ansi --signed-char --unsigned-char -m[no-]ms-bitfields -mlong-double-*
    -malign-double !-f[no-]fast-math* !-ffp-* !-f[no-]sanitize* !-f[no-]stack-* !-fcf-protection* !-f[no-]lto*
    !-f[no-]offload-* !-f[no-]openmp* !-f[no-]gpu-* !-f[no-]profile-* !-f[no-]coverage-* !-f[no-]diagnostics-*
    !-fsave-* !-ftime-* !-fmodule-* !-fprebuilt-*"""
)

# They describe a processor.
MACHINE = Property("-m* !-mllvm*")
OPTIMISATION = Property("-O* -f[no-]fast-math")
# GCC adds their code before it sets the device code aside, so a GPU would get that code too.
INSTRUMENTS = Property(
    "-fstack-protector* -fsanitize=* --coverage -fprofile-arcs -fprofile-generate* -finstrument-functions* -fhardened"
)
# Clang refuses them for a GPU.
HARDENING = Property("-fcf-protection* -fstack-protector* -fstack-clash* -f[no-]sanitize*")
ADDRESS_SANITIZER = Property("-fsanitize=address -fno-sanitize=address -fno-sanitize=all")
NAMES_CLANG_TARGETS = Property(
    "-fopenmp-targets= --offload-targets= --offload-arch= --no-offload-arch= --cuda-gpu-arch= --no-cuda-gpu-arch="
)
# Clang may have no use for them, and says so, in a compile that has no device's job.
MAY_BE_FOR_DEVICES = Property(
    "-Xarch_* -Xopenmp-target* -Xcuda-* -m* -nogpu* --no-offload* --offload* --cuda-* --rocm-* --ptxas-* -fopenmp-t*"
)
REMARKS = Property("-Rpass* -Rremark*")
WITHOUT_FALLBACK = Property("-fopenmp-offload-mandatory")

# The flags of a link that also go into a device's image: for GCC's GPUs, for GCC's embedded device, and under Clang.
FOR_GCC_GPU_IMAGE = Property(
    """-O* -w -Wno-* -fopenacc-dim=* -f[no-]fast-math -f[no-]math-errno -f[no-]unsafe-math* -f[no-]signed-zeros
    -f[no-]trapping-math -f[no-]fp-contract* -f[no-]wrapv* -f[no-]diagnostics*"""
)
FOR_GCC_EMBEDDED_IMAGE = Property("-f[no-]sanitize* -static-libgcc* -static-libstdc*")
FOR_CLANG_IMAGES = Property(
    """-O* -g* -L -lomptarget* -nogpu* --no-offload* --cuda-* --rocm-* --ptxas-* --libomptarget-* -foffload-lto*
    -f[no-]sanitize* -fopenmp-* !-fopenmp-targets* -Xoffload-linker* -Xoffload-compiler* -Xopenmp-target*
    -Xcuda-ptxas -Xarch_* -m* -R* -fgpu-* --offload-compress* -f[no-]fast-math"""
)
FOR_LLVM = Property("-mllvm*")
OPTIMISATION_REPORT = Property("-fopt-info*")
