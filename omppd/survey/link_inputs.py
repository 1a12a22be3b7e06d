"""The files that a link reads. Cheap to import: every link comes through here."""

import os

from omppd.binary import archive
from omppd.command import options
from omppd.command.arguments import Argument, Command

# Section names: omppd's own, and those of the compilers' device code.
_DEVICE_SECTIONS = (b".omppd.", b".gnu.offload_", b".llvm.offloading")
# A program that calls one of these needs the embedded device even if it has no kernel. They are prefixes of symbols.
_DEVICE_ROUTINES = (
    b"\0omp_get_num_devices",
    b"\0omp_get_default_device",
    b"\0omp_get_initial_device",
    b"\0omp_target_",
    b"\0GOMP_target_",
    b"\0GOACC_",
    b"\0acc_get_",
    b"\0acc_malloc",
    b"\0acc_copyin",
    b"\0acc_create",
)
# Clang keeps the names of symbols and of sections in one table.
_CLANGS_LAUNCH = b"__tgt_target_"
_OF_COMPILERS = "gcc gcc_s gomp stdc++ stdc++fs gfortran quadmath atomic gcov omp omptarget c++ c++abi".split()
_SCRIPT_LIMIT = 1 << 20
_BITCODE = b"BC\xc0\xde"
_STATIC = ("-Bstatic", "-dn", "-non_shared", "-static")
_DYNAMIC = ("-Bdynamic", "-dy", "-call_shared")
# Linker options whose next word is a file that the link does not read as an input.
_TAKES_OTHER_FILE: tuple[str, ...] = ("-o", "-Map", "-soname", "-h", "--out-implib", "-R", "--just-symbols", "-plugin")
_TAKES_OTHER_FILE += ("--version-script", "--dynamic-list", "--dependency-file", "--retain-symbols-file")


def linker_words(argument: Argument) -> list[str]:
    if argument.option == "-Wl,":
        return argument.value.split(",")
    if argument.option in ("-l", "-L"):
        return [argument.option + argument.value]
    is_linker_input = argument.role == options.INPUT and not argument.language
    return [argument.value] if is_linker_input or argument.option in ("-Xlinker", "-T") else []


def _search_folders(words: list[str]) -> list[str]:
    named = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word[:2] == "-L":
            named.append(word[2:] or following)
        elif word.startswith("--library-path"):
            named.append(word.partition("=")[2] or following)
    machine = f"{os.uname().machine}-linux-gnu"
    standard = [f"/usr/{root}{name}" for root in ("local/", "") for name in (f"lib/{machine}", "lib64", "lib")]
    return [*named, *filter(None, os.environ.get("LIBRARY_PATH", "").split(":")), *standard]


def _library(name: str, folders: list[str], is_static: bool) -> str | None:
    if name.startswith(":"):
        files = [name[1:]]
    elif is_static:
        files = [f"lib{name}.a"]
    else:
        files = [f"lib{name}.so", f"lib{name}.a"]
    return _first_file([os.path.join(folder, file) for folder in folders for file in files])


def _first_file(paths: list[str]) -> str | None:
    return next(filter(os.path.isfile, paths), None)


def _listed_in(path: str, folders: list[str], is_static: bool) -> list[str]:
    """The files that a linker script or a linker's response file names. Any word of it may be one:

    GROUP ( libkernels.a AS_NEEDED ( -lm ) )
    """
    data = archive.map_file(path)
    if not data or len(data) > _SCRIPT_LIMIT or archive.is_archive(data) or data.find(b"\0") >= 0:
        return []
    found = []
    for word in os.fsdecode(data[:].translate(bytes.maketrans(b"(),\"'", b"     "))).split():
        if word.startswith("-l"):
            found.append(_library(word[2:], folders, is_static))
        elif "." in word:
            found.append(_first_file([os.path.join(folder, word) for folder in ("", os.path.dirname(path), *folders)]))
        else:
            found.append(_first_file([word]))
    return list(filter(None, found))


class FoundInputs:
    def __init__(self) -> None:
        # Each argument that makes the linker read a file, the word in it that does, and the file.
        # The word is empty for a file that is named inside another.
        self.files: list[tuple[Argument, str, str]] = []
        # The names after `-l` that are in no folder of the command's or the system's, but for the compiler's own.
        self.unfound_libraries: list[str] = []


def folders_with_device_code(libraries: list[str], words: list[str]) -> list[str]:
    """Where a linker with this command finds those libraries that hold some."""
    folders = _search_folders(words)
    paths = (_library(name, folders, is_static="-static" in words) for name in libraries)
    return list(dict.fromkeys(os.path.dirname(path) for path in paths if path and device_members(path)))


def find_inputs(command: Command) -> FoundInputs:
    spelled = [(argument, word) for argument in command.arguments for word in linker_words(argument)]
    words = [word for _, word in spelled]
    folders = _search_folders(words)
    is_static = command.has("-static", "-static-pie", "-r")
    inputs = FoundInputs()
    for (argument, word), previous in zip(spelled, ["", *words], strict=False):
        is_static = word in _STATIC or (is_static and word not in _DYNAMIC)
        if word.startswith(("-l", "--library=")) or previous in ("-l", "--library"):
            name = word.removeprefix("--library=").removeprefix("-l")
            path = _library(name, folders, is_static)
            if name and not path and name not in _OF_COMPILERS:
                inputs.unfound_libraries.append(name)
        else:
            path = word.removeprefix("@") if word[:1] != "-" and previous not in _TAKES_OTHER_FILE else None
        if path and os.path.isfile(path):
            inputs.files.append((argument, word, path))
            inputs.files += [(argument, "", listed) for listed in _listed_in(path, folders, is_static)]
    return inputs


def _section_names(data: archive.Contents, start: int) -> bytes:
    """The table of them, for the ELF file at `start`. binary/elf.py would take too long to import in every link."""

    def number(offset: int, width: int) -> int:
        return int.from_bytes(data[start + offset : start + offset + width], "little")

    if data[start : start + 6] != b"\x7fELF\x02\x01":
        return b""
    table, index = number(40, 8), number(62, 2)
    if index == 0xFFFF:
        index = number(table + 40, 4)
    offset, size = number(table + 64 * index + 24, 8), number(table + 64 * index + 32, 8)
    return data[start + offset : start + offset + size]


def device_members(path: str, signs: tuple[bytes, ...] = _DEVICE_SECTIONS) -> list[tuple[int, str, memoryview]]:
    """The ELF files in `path` that hold device code: each one's position in its archive or -1, its name, its bytes."""
    data = archive.map_file(path)
    if not data:
        return []
    if not archive.is_archive(data):
        return [(-1, path, memoryview(data))] if _holds_device_code(data, 0, len(data), signs) else []
    return [
        (position, f"{path}({name})", memoryview(holder)[start:end])
        for position, (name, holder, start, end) in enumerate(archive.members(data, path))
        if _holds_device_code(holder, start, end, signs)
    ]


def _holds_device_code(data: archive.Contents, start: int, end: int, signs: tuple[bytes, ...]) -> bool:
    if data[start : start + 4] == _BITCODE:
        return data.find(b"llvm.embedded.object", start, end) >= 0
    names = _section_names(data, start)
    return any(sign in names for sign in signs)


def asks_for_devices(paths: list[str]) -> bool:
    objects = (data for path in paths if path.endswith((".o", ".a")) and (data := archive.map_file(path)))
    return any(data.find(routine) >= 0 for data in objects for routine in _DEVICE_ROUTINES)


def launches_for_clang(paths: list[str]) -> bool:
    """As an object from `--offload-host-only` does, which needs the offload run time and has no device code."""
    return any(device_members(path, (_CLANGS_LAUNCH,)) for path in paths)


def may_hold_device_code(command: Command, inputs: FoundInputs | None = None) -> bool:
    """Or else code that needs omppd's run time, as any that was compiled with --omppd-sanitize does."""
    if command.sanitizes:
        return True
    paths = list(dict.fromkeys(path for _, _, path in (inputs or find_inputs(command)).files))
    signs = (*_DEVICE_SECTIONS, _CLANGS_LAUNCH) if command.own_values("targets") else _DEVICE_SECTIONS
    may_embed = "cpu" in "".join(command.own_values("targets"))
    return any(device_members(path, signs) for path in paths) or (may_embed and asks_for_devices(paths))
