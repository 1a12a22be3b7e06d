"""A small store under the user's cache folder. Losing it, or being unable to write it, only costs time."""

import marshal
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

from omppd import __version__

SIZE_LIMIT = 256 << 20
_Value = TypeVar("_Value")


def stamp(path: str) -> tuple[object, ...]:
    """Changes whenever the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return (path,)
    return (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _folder() -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "omppd")


def remember(key: tuple[object, ...], compute: Callable[[], _Value]) -> _Value:
    """The value stored under `key`, else a newly computed one. Both hold built-in types only."""
    spelled = repr((__version__, marshal.version, key)).encode()
    path = os.path.join(_folder(), f"{zlib.crc32(spelled):08x}{zlib.adler32(spelled):08x}")
    with suppress(OSError, zlib.error), open(path, "rb") as file:
        # zlib's checksum rejects a damaged entry, and the whole key a colliding one.
        stored_key, _, stored = zlib.decompress(file.read()).partition(b"\0")
        if stored_key == spelled:
            with suppress(OSError):
                os.utime(path)
            return cast(_Value, marshal.loads(stored))
    value = compute()
    with suppress(OSError):
        _store(path, zlib.compress(spelled + b"\0" + marshal.dumps(value), 1))  # type: ignore[arg-type]
    return value


def _store(path: str, entry: bytes) -> None:
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    partial = f"{path}.{os.urandom(6).hex()}"
    try:
        with open(partial, "wb") as file:
            file.write(entry)
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)
    size = 0
    for stored in sorted(os.scandir(os.path.dirname(path)), key=lambda stored: -stored.stat().st_mtime):
        size += stored.stat().st_size
        if size > SIZE_LIMIT:
            os.unlink(stored.path)
