"""The tables of a GPU image, read from what `mkoffload` leaves behind.

For NVIDIA they are comments in the PTX, and for AMD they are data in the assembly:

    .visible .global .align 4 .u32 counter[1];         .section .gnu.offload_vars,"a"
    //:VAR_MAP "counter"                               .offload_var_table:
    //:FUNC_MAP "main$_omp_fn$0"                       .8byte counter
                                                       .8byte 4
"""

import os
import re
from typing import NamedTuple

from omppd.support.errors import Refusal
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_text
from omppd.toolchains.gcc.architectures import Gpu
from omppd.toolchains.gcc.sections import LINK_BIT

_PTX_TABLES = {"kernels": "FUNC", "variables": "VAR", "indirect": "IND_FUNC"}
_PTX_MAP = lazy_pattern(r'^//:(FUNC|VAR|IND_FUNC)_MAP "([^"]+)"', re.MULTILINE)
_PTX_VARIABLE = lazy_pattern(r"\.(?:global|const|shared) \.align \d+ \.[a-z](\d+) ([^\s[;]+)(?:\[(\d*)\])?")
_GCN_TABLES = {"kernels": "funcs", "variables": "vars", "indirect": "ind_funcs"}
_GCN_TABLE = lazy_pattern(
    r"^\s*\.section\s+\.gnu\.offload_(funcs|vars|ind_funcs)\b.*\n(?:.*\n){0,6}?\.offload_.*:\n((?:\s*\.8byte.*\n)*)",
    re.MULTILINE,
)
# GCC renames what PTX reserves.
_RENAMED = lazy_pattern(r"^__nvptx_(?=(?:call|malloc|free|realloc)$)")
_SUFFIXES = lazy_pattern(r"[.$](?:lto_priv[.$]\d+|nohost[.$]\d+|linkptr)")


class ImageTables(NamedTuple):
    """Names by table."""

    compiled: dict[str, list[str]]  # in the order of the units
    final: dict[str, list[str]]  # as the run time sees them: the assembler for PTX moves comments that hold entries
    sizes: dict[str, int]  # of the variables
    word_sizes: dict[str, int]  # of those that are arrays of words, the last of which may be padded


def source_symbol(name: str) -> str:
    """A name in an image or a table, in a form in which the two can be compared."""
    return _RENAMED.sub("", _SUFFIXES.sub("", name)).replace("$", ".")


def is_link_pointer(name: str) -> bool:
    return re.search(r"[.$]linkptr\b", name) is not None


def read_image_tables(gpu: Gpu, stem: str) -> ImageTables:
    """`stem` is the image object's path without `.o`."""
    try:
        return {"ptx": _ptx_tables, "gcn": _gcn_tables}[gpu.assembly](stem)
    except (FileNotFoundError, ValueError) as error:
        text = f"omppd cannot read the tables that this version of GCC makes for {gpu.triple}"
        raise Refusal(text, str(error)) from None


def _ptx_names(text: str) -> dict[str, list[str]]:
    entries = _PTX_MAP.findall(text)
    return {table: [name for kind, name in entries if kind == wanted] for table, wanted in _PTX_TABLES.items()}


def _ptx_tables(stem: str) -> ImageTables:
    # With several inputs, the compiler's output is named after the first.
    single = f"{stem}.mkoffload.s"
    assembly = read_text(single if os.path.exists(single) else f"{stem}.mkoffload-0.s")
    compiled, final = _ptx_names(assembly), _ptx_names(read_text(f"{stem}.mkoffload"))
    if any(sorted(compiled[table]) != sorted(final[table]) for table in _PTX_TABLES):
        raise ValueError("the linked image has other entries than its compiler gave it")
    sizes = {name: int(bits) // 8 * int(count or 1) for bits, name, count in _PTX_VARIABLE.findall(assembly)}
    words = {name: int(bits) // 8 for bits, name, _ in _PTX_VARIABLE.findall(assembly)}
    if unsized := set(compiled["variables"]) - sizes.keys():
        raise ValueError(f"the size of '{min(unsized)}' is not given")
    return ImageTables(compiled, final, {name: sizes[name] for name in compiled["variables"]}, words)


def _gcn_tables(stem: str) -> ImageTables:
    rows = dict(_GCN_TABLE.findall(read_text(f"{stem}.mkoffload.1.s")))
    words = {table: re.findall(r"\.8byte\s+(\S+)", rows.get(kind, "")) for table, kind in _GCN_TABLES.items()}
    variables, size_words = words["variables"][::2], words["variables"][1::2]
    names = words | {"variables": variables}
    return ImageTables(
        names, names, {name: int(word) % LINK_BIT for name, word in zip(variables, size_words, strict=True)}, {}
    )
