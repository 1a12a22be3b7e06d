"""The members of an `ar` archive, thin ones included. Cheap to import: every link comes through here."""

import mmap
import os

from omppd.support.errors import Refusal

_REGULAR, _THIN = b"!<arch>\n", b"!<thin>\n"
_SMALLEST_MAPPED = 1 << 18
Contents = mmap.mmap | bytes


def map_file(path: str) -> Contents | None:
    """The contents of a regular file that can be read and is not empty. The linker reports any other."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK) or not (size := os.path.getsize(path)):
        return None
    with open(path, "rb") as file:
        # A mapping keeps a descriptor open, and a link may have more inputs than a process has descriptors.
        return file.read() if size < _SMALLEST_MAPPED else mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def is_archive(data: Contents) -> bool:
    return data[:8] in (_REGULAR, _THIN)


def members(data: Contents, path: str) -> list[tuple[str, Contents, int, int]]:
    """Each member's name, the mapping that holds it, and its start and end there.

    A member has a header of 60 bytes, with its name and size. A name such as `/18` is an offset in the member `//`:

        k.o/            0           0     0     644     1432      `
    """
    found = []
    long_names, position = b"", 8
    while position + 60 <= len(data):
        name, digits = data[position : position + 16].rstrip(), data[position + 48 : position + 58].strip()
        if not digits.isdigit():
            raise Refusal(f"{path} is damaged: a member's header cannot be read", "build it again")
        start, size = position + 60, int(digits)
        is_index = name in (b"/", b"//", b"/SYM64/")
        if name == b"//":
            long_names = data[start : start + size]
        elif name[:1] == b"/" and name[1:].isdigit():
            name = long_names[int(name[1:]) : long_names.find(b"/\n", int(name[1:]))]
        stored_inside = is_index or data[:8] == _REGULAR
        position = start + size + size % 2 if stored_inside else start
        member = os.fsdecode(name.removesuffix(b"/"))
        if stored_inside and not is_index:
            found.append((member, data, start, start + size))
        elif not stored_inside and (outside := map_file(os.path.join(os.path.dirname(path), member))):
            found.append((member, outside, 0, len(outside)))
    return found
