"""From the paths on the command line to the units that they stand for."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omppd.project.database import read_database
from omppd.project.entry import HEADER, Unchecked, UnitEntry, is_header, language_of
from omppd.support.errors import Refusal
from omppd.support.patterns import lazy_pattern
from omppd.support.text import is_inside

_BINARY = lazy_pattern(r".*\.(?:o|a|so[.\d]*)")


class Inputs(NamedTuple):
    sources: list[UnitEntry]
    headers: list[UnitEntry]  # checked on their own if no source reads them
    binaries: list[str]
    failures: list[Unchecked]


def gather(paths: Sequence[str], databases: Sequence[str]) -> Inputs:
    """With a database, paths choose among its units, and a file that it lacks gets the flags of the nearest."""
    databases = [*databases, *(path for path in paths if path.endswith(".json"))]
    paths = [path for path in paths if not path.endswith(".json")]
    inputs, listed = Inputs([], [], [], []), []
    for database in databases:
        entries, failures = read_database(database)
        listed += entries
        inputs.failures.extend(failures)
    if databases and not paths:
        inputs.sources.extend(listed)
    by_path: dict[str, list[UnitEntry]] = {}
    for entry in listed:
        by_path.setdefault(entry.path, []).append(entry)
    if not paths and not databases:
        _add(inputs, ".", by_path)
    for path in paths:
        _add(inputs, path, by_path)
    if not any(inputs):
        raise Refusal(f"there is no C or C++ file in {', '.join([*paths, *databases] or ['this folder'])}")
    return inputs._replace(sources=list(dict.fromkeys(inputs.sources)), headers=list(dict.fromkeys(inputs.headers)))


def entry_for(file: str, databases: Sequence[str]) -> UnitEntry:
    """One file's entry: the first that the databases have for it, else one like that of the nearest unit."""
    if not databases:
        return UnitEntry(os.getcwd(), file, language_of(file))
    inputs = gather([file], databases)
    if not inputs.sources and not inputs.headers:
        raise Refusal(f"{file} is no C or C++ file")
    return [*inputs.sources, *inputs.headers][0]


def _add(inputs: Inputs, path: str, listed: dict[str, list[UnitEntry]]) -> None:
    real = os.path.realpath(path)
    if real in listed:
        inputs.sources.extend(listed[real])
    elif os.path.isdir(path) and listed:
        inputs.sources.extend(entry for file, entries in listed.items() if is_inside(file, [real]) for entry in entries)
    elif os.path.isdir(path):
        for file in _files_under(path, inputs.failures):
            _add(inputs, file, listed)
    elif not os.path.isfile(path):
        problem = "is not a regular file" if os.path.exists(path) else "does not exist"
        inputs.failures.append(Unchecked(path, Refusal(f"{path} {problem}").render()))
    elif _BINARY.fullmatch(path):
        inputs.binaries.append(path)
    else:
        entry = UnitEntry(os.getcwd(), os.path.normpath(path) if ".." not in path else path, language_of(path))
        if listed:
            entry = _like_nearest(entry, listed)
        (inputs.headers if is_header(path) else inputs.sources).append(entry)


def _like_nearest(entry: UnitEntry, listed: dict[str, list[UnitEntry]]) -> UnitEntry:
    path = entry.path
    nearest = listed[max(listed, key=lambda other: len(os.path.commonpath([other, path])))][0]
    if entry.language in (HEADER, nearest.language):
        return nearest._replace(source=path)
    flags = tuple(flag for flag in nearest.flags if not flag.startswith("-std="))
    return UnitEntry(nearest.directory, path, entry.language, flags=flags)


def _files_under(folder: str, failures: list[Unchecked]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        failures.append(Unchecked(error.filename, Refusal(f"{error.filename}: {error.strerror}").render()))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "CMakeFiles")
        for name in sorted(names):
            if name[0] != "." and language_of(name) in ("c", "c++", HEADER):
                yield os.path.join(parent, name)
