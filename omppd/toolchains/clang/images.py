"""Clang's container for device code, and the section that holds it.

A container is the magic number, a version, its size and the offset of its entry. The entry leads to a table of
strings in pairs, such as `triple`, `amdgcn-amd-amdhsa`, `arch`, `gfx906`.
"""

import re
import struct
from typing import NamedTuple

from omppd.binary.elf import Elf
from omppd.support.errors import Refusal

SECTION = ".llvm.offloading"
_SECTION_TYPE = 0x6FFF4C0B
_EXCLUDED = 1 << 31
_MAGIC = b"\x10\xff\x10\xad"


class Image(NamedTuple):
    triple: str
    processor: str
    content: bytes


def read_images(data: bytes, file: str) -> list[Image]:
    images = []
    position = data.find(_MAGIC)
    while position >= 0:
        try:
            size, entry = struct.unpack_from("<8xQQ", data, position)
            content = data[position : position + size]
            table, count = struct.unpack_from("<8xQQ", content, entry)
            offsets = struct.unpack_from(f"<{2 * count}Q", content, table)
            strings = [content[offset : content.index(0, offset)].decode() for offset in offsets]
        except (struct.error, ValueError, OverflowError):
            raise Refusal(f"the device code in {file} is damaged", "build it again") from None
        fields = dict(zip(strings[::2], strings[1::2], strict=True))
        images.append(Image(fields.get("triple", ""), re.sub("^generic$", "", fields.get("arch", "")), content))
        position = data.find(_MAGIC, position + len(content))
    return images


def as_device_code(object_: bytes, name: str = SECTION) -> bytes:
    """Clang finds the section by its type, which `objcopy` cannot give it. No program gets such a section."""
    names = [section.name for section in Elf(object_, "object").sections]
    place = struct.unpack_from("<Q", object_, 40)[0] + 64 * names.index(name) + 4
    return object_[:place] + struct.pack("<IQ", _SECTION_TYPE, _EXCLUDED) + object_[place + 12 :]
