"""Whether an image for x86-64 has an instruction that faults on misaligned memory, other than its stack and constants.

GCC makes one where a type asks for an alignment. Memory from omp_target_alloc may hold such a type at any size, so it
must then be aligned as on a GPU. Bytes that only look like one cost no more than the check of a short overrun there.
"""

from omppd.binary.elf import Elf
from omppd.support.patterns import lazy_pattern

_MOVE = r"[\x28\x29\x6f\x7f]"
_OPCODES = (
    # Moves and arithmetic of floating vectors. A prefix would make them scalar.
    r"(?<![\xf2\xf3])(?<![\xf2\xf3][\x40-\x4f])\x0f[\x28\x29\x51\x54-\x5f]",
    r"\x66[\x40-\x4f]?\x0f[\x60-\x6d\x6f\x70\x74-\x76\x7f\xd1-\xd5\xd8-\xfe]",
    # With AVX only the moves fault.
    rf"(?:\xc5|\xc4[\x01\x21\x41\x61\x81\xa1\xc1\xe1])[\x78\x79\x7c\x7d\xf8\xf9\xfc\xfd]{_MOVE}",
    rf"\x62[\x00-\xff][\x7c\x7d\xfd][\x00-\xff]{_MOVE}",
)
_RIP = r"[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]"
# With the prefix for high registers, these bytes mean r12.
_RSP = r"(?<![\x41\x45]\x0f[\x00-\xff])[\x00-\xbf]\x24"
_ACCESS = lazy_pattern(rf"(?:{'|'.join(_OPCODES)})(?!{_RIP}|{_RSP})[\x00-\xbf]")


def has_aligned_accesses(image: Elf) -> bool:
    code = image.find(".text")
    return bool(code and _ACCESS.search(image.contents(code).tobytes().decode("latin-1")))
