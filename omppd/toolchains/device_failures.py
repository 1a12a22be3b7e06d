"""A device link's failure, explained at the user's source."""

import os
import re
from collections.abc import Callable, Sequence

from omppd.abi.demangling import demangled, without_parameters
from omppd.abi.dwarf_index import unmangled_name
from omppd.kernels.markers import INITIALIZER, INITIALIZERS_SECTION, marker_in
from omppd.support.diagnostics import NOWHERE, Diagnostic, Location, Note, Rejected
from omppd.support.errors import Refusal, ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_text
from omppd.syntax.lexer import without_comments
from omppd.toolchains.interface import LinkTarget, LinkUnit

# What the linkers say: `unresolved symbol f` (GCC for NVIDIA), `undefined symbol: f` (lld), ``undefined reference to
# `f'`` (ld).
_UNRESOLVED = lazy_pattern(
    r"(?:unresolved symbol|undefined (?:\w+ )?symbol:|[Uu]ndefined reference to) [`'‘]?"
    # The name of a template's instance comes behind its result's type.
    r"(?:[\w:*& ]+ (?=[\w:]+<))?([^\s'’(<\[]+(?:<[^(\n]*>::~?\w+)?)"
)
_WIDE_FLOAT = r"unsupported mode .[XT][FC].|\d+-bit-precision floating-point numbers unsupported"
_DEVICE_DIRECTIVE = lazy_pattern(r"[Pp]ragma.*(?:target|acc)")
_HOST_BUILTIN = "target specific builtin not available"
_INTRINSIC = r"_mm\d*_\w+|_(?:_rdtscp?|pdep|pext|[lt]zcnt|popcnt|bextr|bzhi)\w*|__builtin_(?:ia32|aarch64)_\w+"
# The host's headers turn these into calls that only the host's C library has.
_WRITTEN_AS = {"__assert_fail": "assert", "__errno_location": "errno"}


def _first_mention(unit: LinkUnit, pattern: str) -> Location:
    """A manifest has no lines, so they are looked for in the source, if it is still where it was."""
    source = unit.manifest.source
    text = read_text(source) if os.path.isfile(source) and not unit.is_foreign else ""
    text = without_comments(text)
    directive, wanted = _DEVICE_DIRECTIVE.search(text), re.compile(pattern)
    found = wanted.search(text, directive.start() if directive else 0) or wanted.search(text)
    if not found:
        return Location(source)
    return Location(source, text.count("\n", 0, found.start()) + 1, found.start() - text.rfind("\n", 0, found.start()))


def _intrinsic_place(unit: LinkUnit) -> Location:
    # Every link loads this module, and few need the outline of a source.
    from omppd.toolchains.device_lines import place_in_device_code

    source = unit.manifest.source
    return (
        Location(source)
        if unit.is_foreign
        else place_in_device_code(source, unit.manifest.language == "c++", _INTRINSIC)
    )


def _initializer_notes(units: Sequence[LinkUnit], target: LinkTarget) -> list[Note]:
    """The function that is missing may be one that only an initializer calls."""
    symbols = (symbol.name for unit in units if unit.elf.find(INITIALIZERS_SECTION) for symbol in unit.elf.symbols)
    names = {found[1] for symbol in symbols if (found := re.search(rf"{INITIALIZER}(\w+)", demangled(symbol)))}
    listed = ", ".join(f"'{name}'" for name in sorted(names))
    return [Note(f"device code includes the initializers of {listed}, which run on {target.label}")] if names else []


def _error(place: Location | None, text: str, way_out: str) -> Diagnostic:
    return Diagnostic("", text, place or NOWHERE, (Note(way_out),))


def _unresolved(symbol: str, units: Sequence[LinkUnit], target: LinkTarget) -> Diagnostic:
    marker = marker_in(symbol)
    name = marker.function if marker else unmangled_name(symbol).partition("<")[0]
    last_name = name.rpartition(":")[2]
    users = [unit for unit in units if last_name in map(unmangled_name, unit.code_for(target).needs)]
    # Calls of the compiler's built-in functions are not among a unit's needs.
    written = re.escape(_WRITTEN_AS.get(last_name, last_name))
    mentions = (_first_mention(unit, rf"\b{written}\b") for unit in users or units)
    place = next((found for found in mentions if found.line), Location(users[0].manifest.source) if users else None)
    if name in _WRITTEN_AS:
        text = f"device code uses '{_WRITTEN_AS[name]}', which needs the host's C library on {target.label}"
        return _error(place, text, "leave it out of device code, as with a region for kind(host)")
    shown = name if marker else without_parameters(demangled(symbol))
    return _error(
        place,
        f"device code uses '{shown}', which nothing defines for {target.label}",
        "put its definition under '#pragma omp declare target' in a unit of this link;"
        " a device cannot reach into a shared library or the host's code",
    )


def host_only_variable(symbol: str, unit: LinkUnit, target: LinkTarget) -> Diagnostic:
    return _error(
        _first_mention(unit, rf"\b{re.escape(unmangled_name(symbol))}\b"),
        f"a function that runs on {target.label} uses the variable '{demangled(symbol)}', which only the host has",
        "put it under '#pragma omp declare target', or pass it as an argument",
    )


def explain_failure(
    messages: str,
    status: int,
    units: Sequence[LinkUnit],
    target: LinkTarget,
    culprit: Callable[[str], LinkUnit] | None = None,
) -> ToolFailed:
    """`culprit` finds a unit whose own code draws a message that matches a pattern."""
    if symbols := _UNRESOLVED.findall(messages):
        errors = [_unresolved(symbol, units, target) for symbol in dict.fromkeys(symbols)]
        errors[-1] = errors[-1]._replace(notes=(*errors[-1].notes, *_initializer_notes(units, target)))
        return ToolFailed("", status, Rejected(*errors))
    if _HOST_BUILTIN in messages:
        error = _error(
            _intrinsic_place(culprit(_HOST_BUILTIN)) if culprit else None,
            f"device code uses an intrinsic of the host's processor, which {target.label} does not have",
            "a device's pass has the host's macros, such as __SSE2__; put this code in a region for kind(host)",
        )
        return ToolFailed("", status, Rejected(error))
    if re.search(_WIDE_FLOAT, messages):
        error = _error(
            _first_mention(culprit(_WIDE_FLOAT), r"long\s+double|_Float128|__float128") if culprit else None,
            f"device code uses 'long double' or a wider type, which {target.label} does not have",
            "a member of a struct that a kernel receives counts, even if it is never touched; use 'double'",
        )
        return ToolFailed("", status, Rejected(error))
    causes = [note.text for note in _initializer_notes(units, target)]
    if "cannot support nonlocal goto" in messages:
        causes.append("GCC cannot build code that cleans up after an exception for a GPU; use -fno-exceptions")
    return ToolFailed(messages, status, Refusal(f"the image for {target.label} cannot be built", *causes))
