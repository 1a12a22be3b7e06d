"""Where an `#include` leads."""

import os
from collections.abc import Callable
from typing import NamedTuple

from omppd.command.options import SEARCH_OPTIONS
from omppd.unit.source import Unit

# Programs often name these in quotes.
_SYSTEM_HEADERS = frozenset(
    f"{name}.h"
    for name in "assert complex ctype errno float inttypes limits math mpi omp openacc stdbool stddef stdint stdio "
    "stdlib string time unistd".split()
)


class Header(NamedTuple):
    path: str
    is_system: bool = False
    next_folder: int = 0  # where its `#include_next` resumes


class Search:
    def __init__(self, unit: Unit, locate: Callable[[str], str]) -> None:
        self._locate = locate
        self._first_for_brackets = len(unit.values("-iquote"))
        self._folders = [
            (locate(folder), option not in ("-iquote", "-I"))
            for option in SEARCH_OPTIONS
            for folder in unit.values(option)
        ]

    def forced(self, name: str) -> Header | None:
        if os.path.isfile(name):
            return Header(self._locate(os.path.join(".", name)))
        return self._in_folders(name, 0)

    def find(self, spelled: str, includer: Header, resumes: bool = False) -> Header | None:
        """`spelled` has its quotes or brackets."""
        name, is_quoted = spelled[1:-1], spelled[0] == '"'
        beside = os.path.join(os.path.dirname(includer.path), name)
        if (os.path.isabs(name) or (is_quoted and not resumes)) and os.path.isfile(beside):
            return Header(beside, includer.is_system)
        first = 0 if is_quoted else self._first_for_brackets
        return self._in_folders(name, max(first, includer.next_folder) if resumes else first)

    def _in_folders(self, name: str, first: int) -> Header | None:
        for position, (folder, is_system) in enumerate(self._folders[first:], first):
            if os.path.isfile(path := os.path.join(folder, name)):
                return Header(path, is_system, position + 1)
        return None


def may_be_missing(spelled: str) -> bool:
    """Whether it can be the system's. One of the project's own could hide regions, so its lack is an error."""
    return spelled[0] == "<" or spelled[1:-1] in _SYSTEM_HEADERS
