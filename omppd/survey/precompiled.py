"""What omppd writes in a precompiled header's file. Cheap to import.

A header with regions has another text for each target, so every source that uses it reads the header itself. If the
compiler cannot precompile it, a stand-in names it. GCC's own files get its name at their end.
"""

import os

_START = b"omppd: this header has regions, so it is read as text and not precompiled\n"
_ENDING = b"\nomppd: precompiled from "
_LONGEST_PATH = 4096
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


def record_header(path: str, header: str) -> None:
    with open(path, "r+b") as file:
        if file.read(4) == b"gpch":
            file.seek(0, os.SEEK_END)
            file.write(_ENDING + os.fsencode(os.path.abspath(header)))


def _recorded_header(path: str) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - len(_ENDING) - _LONGEST_PATH))
        _, found, header = file.read().rpartition(_ENDING)
    return os.fsdecode(header) if found else ""


def made_in_place_of(name: str) -> list[str]:
    """The precompiled files that `-include build/all.h` takes, if no text has that name. GCC's may be in a folder."""
    paths = [] if os.path.exists(name) else [name + suffix for suffix in SUFFIXES if os.path.exists(name + suffix)]
    if paths and os.path.isdir(paths[0]):
        return sorted(entry.path for entry in os.scandir(paths[0]) if entry.is_file())
    return paths[:1]


def header_in_place_of(name: str) -> str:
    """The one header from which those were made, or else the name itself."""
    headers = {header_behind(path) or _recorded_header(path) for path in made_in_place_of(name)}
    return (headers.pop() if len(headers) == 1 else "") or name


def folders_of_absent_headers(names: list[str], folders: list[str]) -> list[str]:
    """Where the headers are that a search finds only precompiled, as in Meson's `-Iapp.p -include all.h`."""
    headers = []
    for name in names:
        paths = [os.path.join(folder, name) for folder in ("", *folders)]
        made = next((path + ".gch" for path in paths if os.path.isfile(path + ".gch")), None)
        if made and not any(map(os.path.exists, paths)):
            headers.append(header_behind(made) or _recorded_header(made))
    return [os.path.dirname(header) for header in headers if header]
