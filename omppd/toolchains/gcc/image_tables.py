"""The tables of a GPU image, read from what `mkoffload` leaves behind."""

import re
from typing import NamedTuple

from omppd.errors import Refusal
from omppd.text import read_text
from omppd.toolchains.gcc.offload import NVPTX, Gpu

_PTX_MAP = re.compile(r'//:(FUNC|VAR|IND_FUNC)_MAP "([^"]+)"')
_PTX_VARIABLE = re.compile(r"\.(?:global|const) \.align \d+ \.[a-z](\d+) ([\w$]+)(?:\[(\d+)\])?")
_GCN_TABLE = re.compile(
    r"^\s*\.section\s+\.gnu\.offload_(funcs|vars|ind_funcs)\b.*\n(?:.*\n){0,6}?\.offload_.*:\n((?:\s*\.8byte.*\n)*)",
    re.MULTILINE,
)
_SUFFIXES = re.compile(r"(?:[.$]lto_priv[.$]\d+|[.$]linkptr)+")


class ImageTables(NamedTuple):
    kernels: list[str]  # in the order of the units
    variables: list[str]
    sizes: dict[str, int]
    # The assembler for PTX moves some of the comments that hold the tables, so the run time may see another order.
    final_kernels: list[str]
    final_variables: list[str]


def source_symbol(name: str) -> str:
    """A name in an image or a table, in a form in which the two can be compared."""
    return _SUFFIXES.sub("", name).replace("$", ".")


def is_link_pointer(name: str) -> bool:
    return "linkptr" in name


def read_image_tables(gpu: Gpu, stem: str) -> ImageTables:
    """`stem` is the image object's path without `.o`."""
    try:
        return _ptx_tables(stem) if gpu is NVPTX else _gcn_tables(stem)
    except (FileNotFoundError, ValueError) as error:
        raise Refusal(
            f"omppd cannot read the tables that this version of GCC makes for {gpu.triple}", str(error)
        ) from None


def _ptx_tables(stem: str) -> ImageTables:
    compiled, linked = read_text(f"{stem}.mkoffload.s"), read_text(f"{stem}.mkoffload")
    lists = [
        [name for kind, name in _PTX_MAP.findall(text) if kind == wanted]
        for text in (compiled, linked)
        for wanted in ("FUNC", "VAR")
    ]
    sizes = {name: int(bits) // 8 * int(count or 1) for bits, name, count in _PTX_VARIABLE.findall(compiled)}
    if sorted(lists[0]) != sorted(lists[2]) or sorted(lists[1]) != sorted(lists[3]):
        raise ValueError("the linked image has other entries than its compiler gave it")
    return ImageTables(lists[0], lists[1], sizes, lists[2], lists[3])


def _gcn_tables(stem: str) -> ImageTables:
    tables = {
        kind: re.findall(r"\.8byte\s+(\S+)", rows)
        for kind, rows in _GCN_TABLE.findall(read_text(f"{stem}.mkoffload.1.s"))
    }
    kernels, words = tables.get("funcs", []), tables.get("vars", [])
    sizes = {name: int(size) % (1 << 63) for name, size in zip(words[::2], words[1::2], strict=True)}
    return ImageTables(kernels, words[::2], sizes, kernels, words[::2])
