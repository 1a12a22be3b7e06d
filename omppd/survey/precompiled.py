"""What omppd writes in a precompiled header's file. Cheap to import.

A header with regions has another text for each target, so every source that uses it reads the header itself. If the
compiler cannot precompile it, a stand-in names it. GCC's own files get its name at their end. Both have the
folders that were searched as well.
"""

import os

from omppd.support.limits import source_bytes

_START = b"omppd: this header has regions, so it is read as text and not precompiled\n"
_ENDING = b"\nomppd: precompiled from "
_LONGEST_RECORD = 1 << 17
SUFFIXES = (".gch", ".pch")


def _record(header: str, folders: list[str]) -> bytes:
    return os.fsencode("\0".join(map(os.path.abspath, [header, *folders])))


def stand_in_for(header: str, folders: list[str]) -> bytes:
    return _START + _record(header, folders)


def header_behind(path: str) -> str | None:
    """None if `path` is no stand-in."""
    try:
        with open(path, "rb") as file:
            return _recorded(path)[0] if file.read(len(_START)) == _START else None
    except OSError:
        return None


def record_header(path: str, header: str, folders: list[str]) -> None:
    with open(path, "r+b") as file:
        if file.read(4) == b"gpch":
            file.seek(0, os.SEEK_END)
            file.write(_ENDING + _record(header, folders))


def _recorded(path: str) -> list[str]:
    """The header, which is empty if omppd has not made this file; and then the folders that were searched."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - _LONGEST_RECORD))
        _, found, record = file.read().replace(_START, _ENDING).rpartition(_ENDING)
    return os.fsdecode(record if found else b"").split("\0")


def made_in_place_of(name: str) -> list[str]:
    """The precompiled files that `-include build/all.h` takes, if no text has that name. GCC's may be in a folder."""
    paths = [] if os.path.exists(name) else [name + suffix for suffix in SUFFIXES if os.path.exists(name + suffix)]
    if paths and os.path.isdir(paths[0]):
        return sorted(entry.path for entry in os.scandir(paths[0]) if entry.is_file())
    return paths[:1]


def header_in_place_of(name: str) -> str:
    """The one header from which those were made, or else the name itself."""
    headers = {_recorded(path)[0] for path in made_in_place_of(name)}
    return (headers.pop() if len(headers) == 1 else "") or name


def original_of_copy(name: str, folders: list[str]) -> str:
    """Some builds precompile a copy of a header. `#pragma once` knows its original by the `.gch`, not by the text."""
    if not os.path.exists(name + ".gch") or not os.path.isfile(name):
        return name
    text = source_bytes(name)
    namesakes = (os.path.join(folder, os.path.basename(name)) for folder in folders if b"once" in text)
    others = (path for path in namesakes if os.path.isfile(path) and not os.path.samefile(path, name))
    return next((path for path in others if source_bytes(path) == text), name)


def folders_for_texts(names: list[str], folders: list[str]) -> list[str]:
    """The further folders that it takes to read these forced headers, where a search finds them precompiled.

    Meson's `-Iapp.p -include all.h` has no text there, and CMake's REUSE_FROM lacks the other target's folders.
    """
    found = []
    for name in names:
        paths = [os.path.join(folder, name) for folder in ("", *folders)]
        if made := next((path + ".gch" for path in paths if os.path.isfile(path + ".gch")), None):
            header, *searched = _recorded(made)
            found += [os.path.dirname(header)] if header and not any(map(os.path.exists, paths)) else []
            found += searched
    known = set(map(os.path.abspath, folders))
    return [folder for folder in dict.fromkeys(found) if folder not in known]
