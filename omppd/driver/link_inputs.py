"""The files that a link reads. Cheap to import: every link comes through here."""

import mmap
import os

from omppd.binary import archive
from omppd.driver import options
from omppd.driver.command import Argument, Command

# Section names: omppd's own, and those of the compilers' device code.
_DEVICE_SECTIONS = (b".omppd.", b".gnu.offload_", b".llvm.offloading")
# A program with no kernel still sees the embedded device through these.
_DEVICE_ROUTINES = (b"\0omp_get_num_devices\0", b"\0omp_target_alloc\0", b"\0acc_get_num_devices\0")
_BITCODE = b"BC\xc0\xde"
_STATIC = ("-Bstatic", "-dn", "-non_shared", "-static")
_DYNAMIC = ("-Bdynamic", "-dy", "-call_shared")
# Linker options whose next word is a file that the link does not read as an input.
_TAKES_OTHER_FILE = ("-o", "-Map", "-soname", "-h", "--out-implib", "-R", "--just-symbols", "-plugin")


def _linker_words(argument: Argument) -> list[str]:
    if argument.option == "-Wl,":
        return argument.value.split(",")
    if argument.option in ("-l", "-L"):
        return [argument.option + argument.value]
    return (
        [argument.value]
        if argument.option == "-Xlinker" or (argument.role == options.INPUT and not argument.language)
        else []
    )


def _search_folders(words: list[str]) -> list[str]:
    named = [
        word[2:] or following for word, following in zip(words, [*words[1:], ""], strict=False) if word[:2] == "-L"
    ]
    named += [word.partition("=")[2] for word in words if word.startswith("--library-path=")]
    machine = f"{os.uname().machine}-linux-gnu"
    standard = [f"/usr/{root}{name}" for root in ("local/", "") for name in (f"lib/{machine}", "lib64", "lib")]
    return [*named, *filter(None, os.environ.get("LIBRARY_PATH", "").split(":")), *standard]


def input_files(command: Command) -> list[tuple[Argument, str, str]]:
    """Each argument that makes the linker read a file, the word in it that does, and the file."""
    spelled = [(argument, word) for argument in command.arguments for word in _linker_words(argument)]
    words = [word for _, word in spelled]
    folders = _search_folders(words)
    is_static = command.has("-static", "-static-pie", "-r")
    found = []
    for (argument, word), previous in zip(spelled, ["", *words], strict=False):
        is_static = word in _STATIC or (is_static and word not in _DYNAMIC)
        if word[:2] == "-l" or previous == "-l":
            name = word.removeprefix("-l")
            names = [name[1:]] if name[:1] == ":" else [f"lib{name}.so", f"lib{name}.a"][is_static:]
            paths = [os.path.join(folder, name) for folder in folders for name in names]
        else:
            paths = [word] if word[:1] != "-" and previous not in _TAKES_OTHER_FILE else []
        if path := next(filter(os.path.isfile, paths), None):
            found.append((argument, word, path))
    return found


def _section_names(data: mmap.mmap, start: int) -> bytes:
    def number(offset: int, width: int) -> int:
        return int.from_bytes(data[start + offset : start + offset + width], "little")

    if data[start : start + 6] != b"\x7fELF\x02\x01":
        return b""
    table, index = number(40, 8), number(62, 2)
    entry = table + 64 * (number(table + 40, 4) if index == 0xFFFF else index)
    return data[start + number(entry + 24, 8) : start + number(entry + 24, 8) + number(entry + 32, 8)]


def device_members(path: str) -> list[tuple[int, str, memoryview]]:
    """The ELF files in `path` that hold device code: each one's position in its archive or -1, its name, its bytes."""
    data = archive.map_file(path)
    if not data:
        return []
    is_archive = archive.is_archive(data)
    found = []
    for position, (name, holder, start, end) in enumerate(
        archive.members(data, path) if is_archive else [("", data, 0, len(data))]
    ):
        names = _section_names(holder, start)
        if holder[start : start + 4] == _BITCODE and holder.find(b"llvm.embedded.object", start, end) >= 0:
            names = _DEVICE_SECTIONS[-1]
        if any(section in names for section in _DEVICE_SECTIONS):
            found.append(
                (
                    position if is_archive else -1,
                    f"{path}({name})" if is_archive else path,
                    memoryview(holder)[start:end],
                )
            )
    return found


def asks_for_devices(paths: list[str]) -> bool:
    objects = [data for path in paths if path.endswith(".o") and (data := archive.map_file(path))]
    return any(data.find(routine) >= 0 for data in objects for routine in _DEVICE_ROUTINES)


def may_hold_device_code(command: Command) -> bool:
    paths = list(dict.fromkeys(path for _, _, path in input_files(command)))
    return any(map(device_members, paths)) or (
        "cpu" in "".join(command.own_values("targets")) and asks_for_devices(paths)
    )
