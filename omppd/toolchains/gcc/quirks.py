"""How the releases of GCC differ, and the faults of theirs that omppd works around."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from omppd.process.reruns import Rerun
from omppd.toolchains.common import Releases
from omppd.toolchains.interface import Crash

if TYPE_CHECKING:
    from omppd.syntax.unit import Parsed

SUPPORTED = Releases(12, 16)
BEGIN_DECLARE_TARGET = Releases(first=13)
DISPATCH = Releases(first=15)
UNIFIED_MEMORY = Releases(first=13)
# In C, a compile changes macros for these `#pragma GCC` lines, and `-E` does not. In C++ the two agree.
UNSEEN_PRAGMAS = {"target": Releases(last=13), "optimize": Releases(last=15)}
# For map(s.n, s.p[:s.n]) it maps no room for s.p.
FORGETS_POINTER_MEMBERS = Releases(last=12)
# Its libgomp has no omp_get_mapped_ptr.
LACKS_MAPPED_POINTER = Releases(last=12)
# It has no instructions for AMD's mathematical functions, so gpu_math.h writes them in assembly.
NO_AMD_MATHEMATICS = Releases(last=12)


# The faults below are known by their messages, since a distribution may have fixed one in any release.


def _without_lambda_clauses(unit: Parsed) -> Parsed:
    from omppd.toolchains.gcc.compile.closures import without_lambda_clauses

    return without_lambda_clauses(unit)


# GCC 12 to 16, when a kernel's clause names a lambda.
CXX_CRASHES = (Crash(r"\b(?:gimplify_adjust_omp_clauses|install_var_field)\b", _without_lambda_clauses),)


class ImageFault(NamedTuple):
    reason: Rerun
    sign: str  # a pattern that the messages match
    remedy: str  # an option for the GPU's compiler, which may use the pattern's groups
    only_with: str = ""  # a pattern that one of its options must match


_NO_ALIASES = "alias definitions not supported in this configuration"
IMAGE_FAULTS = (
    # From GCC 16.
    ImageFault(Rerun.AMD_FAMILY, r"generic architecture .(-march=[\w-]+)", r"\1"),
    # GCC 13 to 15, for AMD under -ffast-math.
    ImageFault(Rerun.SINCOS_CRASH, "GIMPLE pass: sincos", "-fdisable-tree-sincos"),
    # GCC 12, on a function that returns a local struct.
    ImageFault(Rerun.STRUCT_RESULT_CRASH, "GIMPLE pass: nrv", "-fdisable-tree-nrv"),
    # For AMD, it numbers each function's ranges for exceptions from zero. No table refers to them.
    ImageFault(Rerun.EXCEPTION_LABELS, r"symbol '\.LEHB\d+' is already defined", "-fdisable-rtl-eh_ranges"),
    # For NVIDIA, on C++ constructors and destructors. Aliases need a later PTX than the older ISAs get by default.
    ImageFault(Rerun.PTX_ALIASES, _NO_ALIASES, "-malias"),
    ImageFault(Rerun.PTX_ALIASES, _NO_ALIASES, "-mptx=6.3", only_with="-misa=sm_(?:[35]\\d|70)$"),
    # A recursive function may call its own alias, and any function that of a local constructor or destructor.
    # Nothing defines those. link/ptx.py puts the functions in their place.
    ImageFault(Rerun.PTX_ALIASES, r"ptxas.*Unknown symbol '\S*(?:\$localalias|[CD]1[EI])", "-Wa,--no-verify"),
    # Any GCC, beside a CUDA toolkit that has dropped an ISA which the GPU's driver still runs.
    ImageFault(Rerun.PTXAS_LACKS_ISA, r"ptxas.*(?:gpu-name|Unsupported \.version|\.target)", "-Wa,--no-verify"),
)

MACRO_SENSITIVE_WARNINGS = (
    "tautological-compare address logical-op duplicated-branches misleading-indentation int-in-bool-context "
    "string-compare bool-compare bool-operation parentheses unused-value sizeof-array-div memset-elt-size "
    "nonnull-compare type-limits zero-as-null-pointer-constant old-style-cast useless-cast pointer-compare "
    "logical-not-parentheses implicit-fallthrough"
).split()
# Cutting host code leaves things unused and uninitialised.
WARNINGS_FROM_CUTS = (
    "unused-function unused-variable unused-parameter unused-label unused-local-typedefs unused-const-variable "
    "unused-but-set-variable unused-but-set-parameter uninitialized maybe-uninitialized return-type attributes "
    "suggest-attribute=noreturn suggest-attribute=cold missing-prototypes missing-declarations null-dereference "
    "packed-not-aligned cast-qual redundant-decls"
).split()
# GCC warns of an option for the other language, even in its -Wno- form.
C_WARNINGS = {"missing-prototypes"}
CXX_WARNINGS = {"old-style-cast", "useless-cast", "zero-as-null-pointer-constant"}
