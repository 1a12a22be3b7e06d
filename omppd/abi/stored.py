"""The shape of the JSON in a manifest, as docs/manifest.md describes it.

A type stands for its values; a list for any number of its one shape; a tuple for a row of fixed length; a dictionary
for an object with just those keys, or with any keys if its only key is `str`.
"""

from typing import Any, NamedTuple


class _Nullable(NamedTuple):
    shape: Any


class _Omissible(NamedTuple):
    shape: Any


_LOCATION = (str, int, int)
_TABLE = [(str, int, bool, bool)]
_PLACED = [(str, int, _Nullable(int))]
_CODE = {"defines": [str], "needs": [str], "fingerprints": {str: str}, "details": int}
_PASS = {"target": str, "embedded": bool, "triples": [str], "isa": str, "agrees": bool, "code": int}
_FLOW = {"flow": _Omissible(int), "hazards": _Omissible(int)}
INDEX = {
    **dict.fromkeys(("id", "source", "language", "compiler", "made_by"), str),
    **{"models": [str], "targets_given": bool, "generic": bool, "indirect": int, "parts": [int]},
    **{"kernels": _TABLE, "variables": _TABLE, **_CODE},
    "passes": [{**_PASS, "kernels": _PLACED, "variables": _PLACED, **_CODE, **_FLOW}],
}
_TYPE = {
    "kind": str,
    **dict.fromkeys(("name", "scope"), _Omissible(str)),
    **dict.fromkeys(("size", "alignment", "target", "length"), _Omissible(int)),
    "members": _Omissible([(str, int, int, int, int)]),
    "location": _Omissible(_LOCATION),
}
_CONSTRUCT = (str, str, _LOCATION, [(str, str, str, int, bool)], {str: int})
_ENTITIES = {str: (str, int, _Nullable(_LOCATION))}
DETAILS = {"constructs": [_CONSTRUCT], "entities": _ENTITIES, "types": [_TYPE]}
# It had the types of casts behind each construct.
DETAILS_OF_FORMAT_1 = DETAILS | {"constructs": [(*_CONSTRUCT, {str: int})]}
_OPERATION = (str, str, [str], (str, int), int, int, int)
_DIAGNOSTIC = (str, _LOCATION, [(str, _Nullable(_LOCATION))], [str])
FLOW = {
    "functions": {str: ([str], [int], [_OPERATION], bool)},
    "variables": {str: (int, _Nullable([str]))},
    "shared": [str],
    "prototypes": {str: [int]},
    "hazards": [([[(str, int)]], _DIAGNOSTIC)],
    "types": [_TYPE],
}


def fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, type):
        return type(value) is shape
    if isinstance(shape, _Nullable | _Omissible):
        return (value is None and isinstance(shape, _Nullable)) or fits(value, shape.shape)
    if isinstance(shape, list):
        return type(value) is list and all(fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        return type(value) is list and len(value) == len(shape) and all(map(fits, value, shape))
    if type(value) is not dict:
        return False
    if str in shape:
        return all(fits(item, shape[str]) for item in value.values())
    has_all = all(key in value or isinstance(part, _Omissible) for key, part in shape.items())
    return has_all and all(key in shape and fits(item, shape[key]) for key, item in value.items())
