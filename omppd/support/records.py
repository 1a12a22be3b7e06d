"""Stored JSON, checked and turned back into the named tuples that it was made from, going by their annotations.

    decoded(["a.c", 7, 1], Location)                 ->  Location(file="a.c", line=7, column=1)
    decoded({"file": "a.c", "line": 7}, Location)    ->  the same

msgspec does this too, but every link with device code would then spend 10 ms on importing it.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import cache
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin

_Value = TypeVar("_Value")
_Decoder = Callable[[Any], Any]


def decoded(stored: object, annotation: type[_Value]) -> _Value:
    """Raises ValueError if it does not fit."""
    value: _Value = _decoder(annotation)(stored)  # type: ignore[arg-type]
    return value


def _checked(stored: Any, kind: type) -> Any:
    if type(stored) is not kind:
        raise ValueError
    return stored


@cache
def _decoder(annotation: Any) -> _Decoder:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None and issubclass(annotation, tuple):
        return _named_tuple(annotation)
    if origin is None and issubclass(annotation, Enum):
        return lambda stored: annotation(stored)
    if origin is None:
        return lambda stored: _checked(stored, annotation)
    if origin is tuple and ... not in arguments:
        fields = [_decoder(argument) for argument in arguments]
        return lambda row: tuple(field(item) for field, item in zip(fields, _checked(row, list), strict=True))
    if origin in (dict, Mapping):
        value = _decoder(arguments[1])
        return lambda stored: {key: value(item) for key, item in _checked(stored, dict).items()}
    inner = _decoder(arguments[0])
    if origin in (list, Sequence):
        return lambda stored: list(map(inner, _checked(stored, list)))
    if origin is tuple:
        return lambda stored: tuple(map(inner, _checked(stored, list)))
    if arguments[1:] == (NoneType,):
        return lambda stored: None if stored is None else inner(stored)
    return _never


def _never(stored: Any) -> Any:
    """For a field that JSON cannot hold, which must be left out."""
    raise ValueError


def _named_tuple(kind: Any) -> _Decoder:
    """From a list of its fields or from an object. Those with defaults may be left out."""
    fields = {name: _decoder(annotation) for name, annotation in kind.__annotations__.items()}
    decoders, required = list(fields.values()), fields.keys() - kind._field_defaults.keys()

    def decode(stored: Any) -> Any:
        if type(stored) is list and len(required) <= len(stored) <= len(fields):
            return kind(*[field(item) for field, item in zip(decoders, stored, strict=False)])
        if type(stored) is dict and required <= stored.keys() <= fields.keys():
            return kind(**{name: fields[name](item) for name, item in stored.items()})
        raise ValueError

    return decode
