"""The limit on a source's size, which every reader applies first. Cheap to import."""

import os

from omppd.support.errors import Refusal

SOURCE_SIZE = 256 << 20


def check_size(name: str, size: int) -> None:
    if size > SOURCE_SIZE:
        raise Refusal(f"{name} is larger than the limit of {SOURCE_SIZE >> 20} MiB for a source file")


def source_bytes(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        check_size(path, os.fstat(file.fileno()).st_size)
        return file.read()
