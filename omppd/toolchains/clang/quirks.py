"""How the releases of Clang differ, and the faults of theirs that omppd works around."""

from omppd.toolchains.common import Releases

SUPPORTED = Releases(17, 23)
# Debian has the offload run time in a package of its own.
OFFLOAD_PACKAGE = Releases(first=20)
# The linker wrapper hands `--device-linker` flags to a compiler driver, and not to the linker.
LINKER_FLAGS_REACH_DRIVER = Releases(18, 19)
# The run time opens its plugins by names that only a search of the program's own path finds.
PLUGINS_BY_NAME = Releases(last=18)
PLUGIN_NAMES = {"nvptx": "cuda", "amdgcn": "amdgpu"}
# Its CPU device is part of libomptarget itself, so the embedded device can take its place. Earlier ones run unchecked.
CHECKED_DEVICE = Releases(first=19)
# A kernel for the CPU takes one array, which holds its arguments.
ARGUMENTS_IN_AN_ARRAY = Releases(first=23)

# Clang 19 says this if a kernel's file does not exist, as when the source came down a pipe. Clang 22 goes on.
NEEDS_A_FILE = "Unable to get unique ID for file"

MACRO_SENSITIVE_WARNINGS = (
    "parentheses-equality tautological-compare tautological-pointer-compare tautological-overlap-compare self-assign "
    "tautological-constant-out-of-range-compare unused-value unused-comparison constant-logical-operand empty-body "
    "pointer-bool-conversion misleading-indentation logical-op-parentheses bitwise-op-parentheses unreachable-code "
    "array-bounds string-compare old-style-cast zero-as-null-pointer-constant comma xor-used-as-pow extra-semi-stmt "
    "null-pointer-arithmetic null-pointer-subtraction compound-token-split-by-space "
    "memset-transposed-args reserved-identifier tautological-unsigned-zero-compare implicit-void-ptr-cast"
).split()
# Cutting host code leaves things unused and uninitialised.
WARNINGS_FROM_CUTS = (
    "unused unused-parameter unused-member-function unused-template uninitialized conditional-uninitialized "
    "missing-noreturn undefined-internal undefined-inline openmp-target source-uses-openmp cast-qual extra-semi "
    "ignored-attributes"
).split()
