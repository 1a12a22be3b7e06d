"""The names of the variables that stand for members in a repaired `map`. Messages show the members instead."""

import re

_SIGNS = {"->": "_TO_", ".": "_DOT_", "[]": "_AT_"}


def helper_name(path: str, number: int) -> str:
    """`omppd_member0_r_TO_p` for `r->p`. The path has nothing between its brackets."""
    for sign, letters in _SIGNS.items():
        path = path.replace(sign, letters)
    return f"omppd_member{number}_{path}"


def as_written(text: str) -> str:
    return re.sub(r"omppd_member\d+_(\w+)", lambda found: _path(found[1]), text)


def _path(name: str) -> str:
    for sign, letters in _SIGNS.items():
        name = name.replace(letters, sign)
    return name


def root_of(path: str) -> str:
    """`r` for `r->p`."""
    return re.split(r"[-.[]", path)[0]
