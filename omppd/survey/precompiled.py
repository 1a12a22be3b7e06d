"""What omppd writes in place of a precompiled header that the compiler cannot make. Cheap to import.

A header with regions has another text for each target, so every source that uses it reads the header itself.
"""

import os

_START = b"omppd: this header has regions, so it is read as text and not precompiled\n"
SUFFIXES = (".gch", ".pch")


def stand_in_for(header: str) -> bytes:
    return _START + os.fsencode(os.path.abspath(header))


def header_behind(path: str) -> str | None:
    """None if `path` is no stand-in."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()) if file.read(len(_START)) == _START else None
    except OSError:
        return None
