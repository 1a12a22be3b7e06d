"""A tree of symbolic links that looks like the file system, except for the files that were edited.

The preprocessor finds the same headers by the same names there, and nothing is written in the user's tree.
"""

import os
from contextlib import suppress

from omppd.support.text import c_string, write_file


class View:
    def __init__(self, folder: str) -> None:
        self._root = os.path.join(folder, "root")
        # Relative paths get a prefix of their own, so that `hide` can make them relative again.
        self._here = os.path.join(folder, "here") + "/"
        plain = (self._root, self._here)
        self._prefixes = dict.fromkeys([*plain, *(c_string(prefix)[1:-1] for prefix in plain)])
        self._opened: set[str] = set()
        self._edited: dict[str, str] = {}
        self._has_unlistable_folder = False
        os.makedirs(folder, exist_ok=True)
        os.symlink(self._root + os.getcwd(), self._here[:-1])
        self._open("/")

    def locate(self, path: str) -> str:
        if self._has_unlistable_folder:
            self._walk(path)
        return (self._root if os.path.isabs(path) else self._here) + path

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
        for path, text in texts.items():
            if self._edited.get(path) != text:
                self._walk(path)
                with suppress(FileNotFoundError):
                    os.unlink(self._root + path)
                write_file(self._root + path, text)
                with suppress(FileNotFoundError):
                    # __TIMESTAMP__ and `#pragma once` both look at the time.
                    os.utime(self._root + path, ns=(0, os.stat(path).st_mtime_ns))
        self._edited = texts

    def _walk(self, path: str) -> None:
        """Make every step of `path` stay inside the view, `..` and the user's own links included."""
        folder = "/"
        for name in os.path.join(os.getcwd(), path).split("/"):
            if not os.path.isdir(folder):
                return
            self._open(folder)
            step = os.path.normpath(os.path.join(folder, name))
            folder = os.path.realpath(step) if os.path.islink(step) else step
            if folder != step:
                self._walk(folder)
                with suppress(FileNotFoundError):
                    os.unlink(self._root + step)
                os.symlink(self._root + folder, self._root + step)
            elif not os.path.lexists(self._root + step):
                os.symlink(step, self._root + step)

    def _open(self, folder: str) -> None:
        """Turn the link to a folder into a folder of links."""
        if folder in self._opened:
            return
        self._opened.add(folder)
        with suppress(FileNotFoundError):
            os.unlink(self._root + folder)
        os.mkdir(self._root + folder)
        try:
            names = os.listdir(folder)
        except PermissionError:
            self._has_unlistable_folder = True
            return
        for name in names:
            path = os.path.join(folder, name)
            os.symlink(path, self._root + path)
