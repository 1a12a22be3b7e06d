"""A small store under the user's cache folder. Losing it, or being unable to write it, only costs time.

Keys and values hold built-in types only. Cheap to import: every OpenMP compile comes through here.
"""

from __future__ import annotations

import marshal
import os
import zlib

from omppd import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, TypeVar

    _Value = TypeVar("_Value")

SIZE_LIMIT = 256 << 20
_SMALL = 32 << 10
_FORMAT = 2


def stamp(path: str) -> tuple[object, ...]:
    """Changes whenever the file does."""
    try:
        status = os.stat(path)
    except OSError:
        return (path,)
    return (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def remember(key: tuple[object, ...], compute: Callable[[], _Value]) -> _Value:
    """The value stored under `key`, else a newly computed one."""
    return remember_until_changed(key, lambda: (compute(), ()))


def remember_until_changed(key: tuple[object, ...], compute: Callable[[], tuple[_Value, Iterable[str]]]) -> _Value:
    """`compute` gives the value, and the files whose change makes it stale."""
    value: _Value
    if stored := recall(key):
        value, stamps = stored
        if all(stamp(known[0]) == known for known in stamps):
            return value
    value, files = compute()
    store(key, (value, [stamp(path) for path in files]))
    return value


def recall(key: tuple[object, ...]) -> Any:
    """None if nothing is stored."""
    spelled, path = _locate(key)
    try:
        with open(path, "rb") as file:
            # zlib's checksum catches damage. The stored key catches two keys that share a file name.
            stored_key, _, stored = zlib.decompress(file.read()).partition(b"\0")
        if os.access(path, os.W_OK):
            os.utime(path)
    except (OSError, zlib.error):
        return None
    return marshal.loads(stored) if stored_key == spelled else None


def store(key: tuple[object, ...], value: Any) -> None:
    from contextlib import suppress

    spelled, path = _locate(key)
    partial = f"{path}.{os.urandom(6).hex()}"
    with suppress(OSError):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        try:
            with open(partial, "wb") as file:
                # Level 0 adds the checksum alone. Unpacking an image would take a tenth of a relink.
                file.write(zlib.compress(spelled + b"\0" + marshal.dumps(value), 0))
            os.replace(partial, path)
        except OSError:
            os.unlink(partial)
        # Looking at a full cache takes as long as a small compile, so only one small entry in 16 does.
        if path.endswith("0") or os.path.getsize(path) > _SMALL:
            _evict(os.path.dirname(path))


def home() -> str:
    """The user's folder for every program's cache."""
    return os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")


def _locate(key: tuple[object, ...]) -> tuple[bytes, str]:
    spelled = repr((__version__, _FORMAT, marshal.version, key)).encode()
    return spelled, os.path.join(home(), "omppd", f"{zlib.crc32(spelled):08x}{zlib.adler32(spelled):08x}")


def _evict(folder: str) -> None:
    """Keep what was used last. Each entry counts as a 2048th of the limit at least, which bounds their number too."""
    size = 0
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        size += max(entry.stat().st_size, SIZE_LIMIT // 2048)
        if size > SIZE_LIMIT:
            os.unlink(entry.path)
