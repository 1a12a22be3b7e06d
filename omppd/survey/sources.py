"""A quick look at raw files, which says whether a unit can need more than the compiler's own work.

It may give a wrong yes, which only costs time, but never a wrong no. Macros can put a directive or a name together from
words that stand far apart, so it goes by the words of the whole unit. Cheap to import: every OpenMP compile uses it.
"""

from __future__ import annotations

import os
import stat

from omppd.command.options import FOR_SOME_PASSES
from omppd.support import cache
from omppd.support.limits import source_bytes
from omppd.survey.precompiled import SUFFIXES, header_behind

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

_WORDS_ALONE = bytes(byte if bytes([byte]).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))
_VARIANT_WORDS = (b"metadirective", b"declare_variant")
_DIRECTIVE_WORDS = (
    b"omp acc declare variant match target declare_target _Pragma begin enter directive device_type nohost".split()
)
_PIECES_OF_A_MACRO = 4  # as in __ gfx 906 __


def _spliced(text: bytes) -> bytes:
    """With each line that ends in a backslash joined to the next."""
    first, *pieces = text.replace(b"??/", b"\\").split(b"\\")
    joined = [first]
    for piece in pieces:
        rest = piece.lstrip(b" \t")
        is_splice = rest.startswith((b"\n", b"\r"))
        joined.append(rest.removeprefix(b"\r").removeprefix(b"\n") if is_splice else b"\\" + piece)
    return b"".join(joined)


def _words(text: bytes) -> set[bytes]:
    return set(text.translate(_WORDS_ALONE).split())


def _included_names(text: bytes) -> Iterator[tuple[str, bool]]:
    """Each header's name, and whether it stands in quotes."""
    for rest in text.split(b"include")[1:]:
        line = rest.partition(b"\n")[0].removeprefix(b"_next").lstrip()
        if closing := {b'"': b'"', b"<": b">"}.get(line[:1]):
            name, is_closed, _ = line[1:].partition(closing)
            if is_closed and b"\0" not in name:
                yield os.fsdecode(name), closing == b'"'


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


class Survey:
    def __init__(self, macros: Iterable[str], standard_folders: Sequence[str], own_folders: Sequence[str]) -> None:
        """`macros` are those that some pass defines and the plain compiler does not."""
        self._macros = sorted(map(str.encode, macros))
        self._own_folders = tuple(os.path.join(folder, "") for folder in own_folders)
        self._standard_folders = tuple(os.path.join(folder, "") for folder in standard_folders)
        self._versions: dict[str, tuple[int, int, int]] = {}
        self._words: set[bytes] = set()
        self._signs: set[bytes] = set()
        self._texts: list[bytes] = []  # that `signs` has not looked at yet
        self._is_blind = False  # whether the unit may have files that were not seen
        self.precompiled_headers: list[str] = []  # that it may use

    @property
    def files(self) -> list[str]:
        return list(self._versions)

    @property
    def may_differ(self) -> bool:
        if self._is_blind or self._may_name(self._macros):
            return True
        if self._has_sign(b"pragma omppd", b"omppd"):
            return True
        if b"omp" not in self._words:
            return False
        is_scattered = {b"declare", b"match"} <= self._words and self._has_sign(b"variant", b"variant")
        return (
            is_scattered
            or any(self._can_spell(word, 2) for word in _VARIANT_WORDS)
            or self._has_sign(b"declare variant", b"variant")
            or self._has_sign(b"omp dispatch", b"dispatch")
            or ({b"device_type", b"nohost"} <= self._words and self.may_declare_for_devices)
        )

    def may_need_respelling(self, compiler_has_begin_declare_target: bool) -> bool:
        """Whether it may have a form of `declare target` that the compiler does not know."""
        if b"omp" not in self._words or not self.may_declare_for_devices:
            return False
        if not compiler_has_begin_declare_target and self._has_sign(b"begin declare target", b"begin"):
            return True
        return self._has_sign(b"clause enter", b"enter") or self._has_sign(b"attribute for target", b"directive")

    def may_name(self, macros: Iterable[str]) -> bool:
        """Whether the unit could meet one of these, which are among the macros that it was given."""
        return self._is_blind or self._may_name(map(str.encode, macros))

    def _may_name(self, macros: Iterable[bytes]) -> bool:
        return any(self._can_spell(macro, _PIECES_OF_A_MACRO) for macro in macros)

    def may_have_device_code(self, models: Sequence[str]) -> bool:
        words = self._words
        has_target = (
            "omp" in models and b"omp" in words and (b"declare_target" in words or self._has_sign(b"target", b"target"))
        )
        has_acc = "acc" in models and self._has_sign(b"acc" if b"_Pragma" in words else b"pragma acc", b"acc")
        return self._is_blind or has_target or has_acc

    @property
    def may_declare_for_devices(self) -> bool:
        """Whether it may have `declare target` or `acc declare`."""
        words = self._words
        return b"declare_target" in words or (b"declare" in words and not words.isdisjoint((b"target", b"acc")))

    @property
    def shows_a_kernel(self) -> bool:
        """Only a hint, for deciding what to import early."""
        return any(b"omp target" in text for text in self._texts)

    def assume_the_worst(self) -> None:
        """For a unit whose files are not all known."""
        self._is_blind = True

    def _can_spell(self, name: bytes, pieces: int) -> bool:
        """Whether the unit has this word, or could paste it together."""
        if name in self._words:
            return True
        if pieces == 1:
            return False
        return any(name[:cut] in self._words and self._can_spell(name[cut:], pieces - 1) for cut in range(1, len(name)))

    def _has_sign(self, sign: bytes, word: bytes) -> bool:
        """Looking for signs is slow, so it is done only in the texts that have `word`, which this sign needs."""
        if word in self._words and sign not in self._signs:
            for text in [text for text in self._texts if word in text]:
                from omppd.survey.signs import signs

                self._texts.remove(text)
                self._signs |= signs(text)
        return sign in self._signs

    def look_at_text(self, text: bytes) -> None:
        text = _spliced(text)
        self._words |= _words(text)
        self._texts.append(text)

    def look_at(self, paths: Iterable[str], must_exist: bool = False) -> None:
        """What standard headers hold is remembered, since most units read the same ones."""
        key = ("standard headers", cache.stamp(__file__), self._macros, self._standard_folders)
        remembered = cache.recall(key) or {}
        learnt = {}
        for path in paths:
            name = os.path.realpath(path) if ".." in path else path
            if name.startswith(self._own_folders):
                continue
            try:
                if not self._is_new(path):
                    continue
                if not name.startswith(self._standard_folders):
                    self.look_at_text(source_bytes(path))
                    continue
                if name not in remembered or remembered[name][0] != self._versions[path]:
                    learnt[name] = remembered[name] = (self._versions[path], *self._summary(source_bytes(path)))
            except OSError:
                # The compiler has read it, so its name was misread, or it has gone since.
                self._is_blind |= must_exist
                continue
            self._words.update(remembered[name][1])
            self._signs.update(remembered[name][2])
        if learnt:
            cache.store(key, remembered)

    def _is_new(self, path: str) -> bool:
        if path in self._versions:
            return False
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            self._versions[path] = _version(status)
        return path in self._versions

    def _summary(self, text: bytes) -> tuple[list[bytes], list[bytes]]:
        from omppd.survey.signs import signs

        text = _spliced(text)
        return list(_words(text).intersection([*self._macros, *_VARIANT_WORDS, *_DIRECTIVE_WORDS])), list(signs(text))

    def follow_includes(self, source: str, flags: Sequence[tuple[str, str]], piped: bytes = b"") -> None:
        """Look ahead at the source and what it plainly includes from the user's folders, however its `#if`s go."""
        forced = [(value, True) for option, value in flags if option in ("-include", "-imacros")]
        folders = [value for option, value in flags if option[:2] in ("-I", "-i") and os.path.isdir(value)]
        for option, value in flags:
            if option == "-include-pch":
                self._note_precompiled(value)
            self._is_blind |= option.startswith(FOR_SOME_PASSES)
        self.look_at_text(piped)
        pending = [("", [*forced, *_included_names(piped)]), self._follow(source)]
        tried: set[str] = set()
        while pending:
            folder, names = pending.pop()
            for name, is_quoted in names:
                for place in [folder, *folders] if is_quoted else folders:
                    path = os.path.join(place, name)
                    if path in self._versions:
                        break
                    if path not in tried:
                        tried.add(path)
                        for suffix in SUFFIXES:
                            if os.access(path + suffix, os.F_OK):
                                self._note_precompiled(path + suffix)
                        if os.access(path, os.R_OK):
                            pending.append(self._follow(os.path.normpath(path) if os.path.dirname(name) else path))
                            break

    def _note_precompiled(self, path: str) -> None:
        self.precompiled_headers.append(path)
        self._is_blind |= header_behind(path) is not None

    def _follow(self, path: str) -> tuple[str, list[tuple[str, bool]]]:
        try:
            text = source_bytes(path) if not path.startswith(self._own_folders) and self._is_new(path) else b""
        except OSError:
            text = b""
        self.look_at_text(text)
        return os.path.dirname(path), list(_included_names(text))

    def changed_file(self, start: int, end: int) -> str | None:
        """A file that was written between these times, or that has changed since the survey read it."""
        for path, version in self._versions.items():
            if path.startswith(self._standard_folders) and version[2] < start:
                continue
            try:
                if start <= version[2] <= end or _version(os.stat(path)) != version:
                    return path
            except OSError:
                return path
        return None
