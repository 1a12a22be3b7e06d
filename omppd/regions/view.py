"""A tree of symbolic links that looks like the file system, except for the files that were edited.

The preprocessor finds the same headers by the same names there, and nothing is written in the user's tree.

A folder that holds an edited file, at any depth, is a real folder here. It gets a link for each of its entries only if
the preprocessor may search it, so a crowded folder above the project costs nothing.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from omppd.support.text import c_string, write_file


def _identity(path: str) -> object:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return path
    return status.st_dev, status.st_ino


class View:
    def __init__(self, folder: str) -> None:
        self._root = os.path.join(folder, "root")
        # Relative paths get a prefix of their own, so that `hide` can make them relative again.
        self._here = os.path.join(folder, "here") + "/"
        plain = (self._root, self._here)
        self._prefixes = dict.fromkeys([*plain, *(c_string(prefix)[1:-1] for prefix in plain)])
        # Each real folder of the view, with the real paths of the folders to which its entries lead inside the view.
        self._opened: dict[str, set[str]] = {}
        self._listed: set[str] = set()
        self._searched: set[str] = set()  # the folders in which a search for a header may start
        self._levels = 0  # how far a header's name may climb from those, by `../`
        self._edited: dict[str, str] = {}
        os.makedirs(folder, exist_ok=True)
        os.symlink(self._root + os.getcwd(), self._here[:-1])
        self._open("/")

    @property
    def extent(self) -> int:
        """It grows when the preprocessor can find more."""
        return len(self._listed)

    def locate(self, path: str) -> str:
        """For a path that the preprocessor is given."""
        self._link_steps(path)
        # A piped source exists only here.
        if os.path.exists(path) or os.path.realpath(path) in self._edited:
            self.search_from([path if os.path.isdir(path) else os.path.dirname(path)], self._levels)
        return (self._root if os.path.isabs(path) else self._here) + path

    def search_from(self, folders: Iterable[str], levels: int) -> None:
        """Let the preprocessor find every header from these folders, whose names climb at most so many levels."""
        new = set(folders) - self._searched
        self._searched |= new
        if levels > self._levels:
            self._levels, new = levels, self._searched
        self._fill(new)

    def _fill(self, searched: Iterable[str]) -> None:
        pending, seen = [], set()
        for folder in searched:
            self._link_steps(folder)
            pending.append(os.path.realpath(os.path.join(folder, *[".."] * self._levels)))
        while pending:
            folder = pending.pop()
            if folder in self._opened and folder not in seen:
                seen.add(folder)
                self._list(folder)
                pending += self._opened[folder]

    def holds(self, located: str) -> bool:
        return located.startswith((self._root, self._here))

    def hide(self, text: str) -> str:
        """`text` with every path as the user knows it."""
        for prefix in self._prefixes:
            text = text.replace(prefix, "")
        return text

    def show(self, texts: dict[str, str], spellings: set[str]) -> None:
        """Make exactly these real paths read as these texts, when reached by any of `spellings`."""
        for spelling in spellings:
            self._walk(spelling)
        for path in self._edited.keys() - texts.keys():
            os.unlink(self._root + path)
            os.symlink(path, self._root + path)
        shown = {(_identity(path), text): path for path, text in texts.items() if self._edited.get(path) == text}
        for path, text in texts.items():
            if self._edited.get(path) != text:
                self._put(path, text, shown.setdefault((_identity(path), text), path))
        self._edited = texts
        self._fill(self._searched)

    def _put(self, path: str, text: str, first_name: str) -> None:
        """Hard links stay one file, since `#pragma once` may go by the inode."""
        self._walk(path)
        with suppress(FileNotFoundError):
            os.unlink(self._root + path)
        if first_name != path:
            os.link(self._root + first_name, self._root + path)
            return
        write_file(self._root + path, text)
        with suppress(FileNotFoundError):
            # __TIMESTAMP__ and `#pragma once` both look at the time.
            os.utime(self._root + path, ns=(0, os.stat(path).st_mtime_ns))

    def _walk(self, path: str) -> None:
        """Make every step of `path` stay inside the view, `..` and the user's own links included."""
        folder = "/"
        for name in os.path.join(os.getcwd(), path).split("/"):
            if not os.path.isdir(folder):
                return
            self._open(folder)
            step = os.path.normpath(os.path.join(folder, name))
            following = os.path.realpath(step) if os.path.islink(step) else step
            if following != step:
                self._walk(following)
                with suppress(FileNotFoundError):
                    os.unlink(self._root + step)
                os.symlink(self._root + following, self._root + step)
            else:
                self._link(step)
            if name != "..":
                self._opened[folder].add(following)
            folder = following

    def _link_steps(self, path: str) -> None:
        """Make `path` exist in the view, by a link where it leaves the view's own folders."""
        folder = "/"
        for name in os.path.join(os.getcwd(), path).split("/"):
            step = os.path.normpath(os.path.join(folder, name))
            if folder in self._opened and folder not in self._listed:
                self._link(step)
            folder = os.path.realpath(step) if os.path.islink(step) else step

    def _link(self, path: str) -> None:
        with suppress(FileExistsError):
            os.symlink(path, self._root + path)

    def _open(self, folder: str) -> None:
        """Turn the link to a folder into a real one."""
        if folder not in self._opened:
            self._opened[folder] = set()
            with suppress(FileNotFoundError):
                os.unlink(self._root + folder)
            os.mkdir(self._root + folder)

    def _list(self, folder: str) -> None:
        if folder not in self._listed:
            with suppress(PermissionError):
                for name in os.listdir(folder):
                    self._link(os.path.join(folder, name))
                self._listed.add(folder)
