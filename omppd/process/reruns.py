"""Every reason for which a tool is run again, apart from those of the loop in `build`, which are in its recipe.py."""

from enum import Enum


class Rerun(Enum):
    # On the way to a source's route.
    SOURCE_CHANGED = "a file was saved while the compiler was reading it"
    FILES_NOT_LISTED = "the compile stopped before it had listed its headers"
    HEADER_NEEDS_PASSES = "a header that the first compile read may make the targets differ"
    NATIVE_CRASH = "the compiler crashed on a clause that omppd can leave out"
    NATIVE_ASSEMBLY = "the compiler's own assembly has kernels but no manifest"
    GUARDED_STATIC = "device code has a function's static variable whose initializer runs"
    START_UP_INITIALIZER = "the host's start-up code sets a variable or runs a function that devices have too"
    POINTER_MEMBER = "this GCC may map too little of a struct whose pointer a directive follows"
    WHOLE_UPDATE = "the compiler drops a declared variable from an OpenACC update"
    CONSTANT_MAPPED = "a kernel may copy a constant back into read-only memory"
    VARIABLE_TEMPLATE = "the compiler gives devices no copy of a template's variable that is declared for them"
    SOURCE_REJECTED = "a device's pass rejects the source, perhaps only for its host code"
    VARIABLE_ON_HOST_ALONE = "device code reads a variable that the compiler gives to the host alone"
    LAMBDAS_NUMBERED_BY_USE = "a kernel's name has the number of a lambda, which might differ in a device's pass"
    KERNEL_ON_HOST_ALONE = "Clang has numbered the lambdas in a kernel's name differently for a device"
    SOURCE_IS_NO_FILE = "this Clang cannot name the kernels of a source that is no file"
    FAST_MATH_CLASH = "the source has a use of its own for a name that omppd's fast mathematics defines"
    DATABASE_ENTRY = "-MJ must record the user's command, and not one of omppd's"

    # Within one pass.
    REGIONS_UNSETTLED = "the preprocessor's output changed which lines must be elided"
    WARNING_IN_A_MACRO = "a warning may come only from the expansion of its macros"
    QUESTION = "only the compiler can tell what a name or a constant means"
    GPU_FUNCTION_UNDECLARED = "the compile for a device's types lacks a function that only the device declares"
    REQUIRES_FIRST = "a 'requires' directive may have to stand before what omppd adds"
    STATIC_LINK_VARIABLE = "the embedded device needs external linkage for a 'declare target link' variable"
    FALLBACK_WANTED = "only the host's version of a kernel, which the user's flags leave out, shows its arguments"
    CAPTURES_UNNAMED = "only debug information says which variables a lambda captures"
    ASSEMBLY_WANTED = "the check needed an object, and the user wants assembly"
    TEAMS_DIFFER = "a GPU needs other numbers of teams or threads than the host's pass launches"

    # In a link.
    MEMBERS_UNKNOWN = "only the linker can tell which members of an archive it takes"
    MEMBER_FOR_DEVICE = "device code needs a member of an archive that host code does not"
    CODE_UNREAD = "the check of casts needs the device code of a unit that recorded none"
    KERNEL_CLONED = "GCC loses a kernel in a function with target_clones"
    MEMBER_REDUCED = "GCC may lose a kernel's reduction on a data member or a capture"
    AMD_FAMILY = "GCC has libraries only for the family of this processor"
    SINCOS_CRASH = "GCC crashed on the sine and cosine of one value"
    STRUCT_RESULT_CRASH = "GCC crashed on a function that returns a struct"
    EMPTY_STRUCT_RESULT = "ptxas rejects GCC's code for a function that returns an empty struct, which omppd mends"
    EXCEPTION_LABELS = "GCC gave two functions the same labels for exceptions"
    PTX_ALIASES = "GCC's tools for NVIDIA need help with a function that has two names, as constructors do"
    PTX_FILE_NAME = "the ptxas on PATH rejects a quotation mark in a file's name, which omppd takes out afterwards"
    PTX_PADDING = "a variable is larger in the PTX than on the host"
    PTXAS_LACKS_ISA = "the ptxas on PATH, which only checks the code, does not know this ISA"
    CULPRIT_WANTED = "the message does not say which unit is at fault"
