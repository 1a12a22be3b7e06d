"""Keeps a kernel template from running with the wrong lambda.

Clang numbers the lambdas of a function that is not inline as each pass meets them, so `run<main::$_0>` can stand for
two kernels. For SYCL it numbers them in the order of the source, which changes only names that are local to the unit.
"""

from collections.abc import Mapping

from omppd.support.diagnostics import reject
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang.compile.kernels import PREFIX, Kernel
from omppd.unit.source import Unit

IN_SOURCE_ORDER = (
    "-fsycl-is-host",
    "-USYCL_LANGUAGE_VERSION",
    "-UCL_SYCL_LANGUAGE_VERSION",
    # Headers and modules were compiled without it. The compile that showed the need has validated them.
    "-fno-validate-pch",
)
_KERNEL = lazy_pattern(rf"{PREFIX}\w*\d\$_\d")
_NUMBER = lazy_pattern(r"\d\$_\d+")


def numbering_of_texts(unit: Unit) -> tuple[str, ...]:
    """Flags that spare omppd's own texts a second compile. But imported modules must be validated without them."""
    return IN_SOURCE_ORDER if unit.cxx and not unit.has_modules else ()


def has_kernel_numbered_by_use(ir: str) -> bool:
    return _KERNEL.search(ir) is not None


def refuse_interchangeable(kernels: Mapping[str, Kernel]) -> None:
    """Classes with no name, and lambdas that were compiled beforehand, are still numbered by use."""
    parents: dict[tuple[str, int], str] = {}
    for kernel in kernels.values():
        if parents.setdefault((_NUMBER.sub("$", kernel.parent), kernel.location.line), kernel.parent) != kernel.parent:
            text = f"the kernel at line {kernel.location.line} is instantiated for two types that have no name"
            way_out = (
                "give each class a name; Clang numbers the others anew for each target, and may swap their kernels"
            )
            raise reject("unsupported", text, kernel.location, way_out)
