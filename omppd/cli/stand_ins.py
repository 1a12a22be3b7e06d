"""Scripts that have a compiler's name and run it through omppd, for the make fragment.

The stand-in for /opt/bin/gcc is HOME/NUMBER/omppd-stand-in/opt/bin/gcc. What lies around the compiler is linked in
around its stand-in, so that `$(dir $(CC))../lib` and `$(CC)-ar` still lead there.
"""

import hashlib
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from omppd.stand_in import LEFT_ALONE
from omppd.support import cache, environment
from omppd.support.errors import Refusal

# The comment gives the script a new date when the compiler changes. ccache goes by that.
_SCRIPT = """\
#!{python}
# {stamp!a}
from omppd.stand_in import main

main({omppd!a}, {home!a}, {last_flags!a}, {program!a})
"""
_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin")
_TRIPLE = r"(?!.*-accel-)((\w+-){1,2}(linux|none|w64)-(\w+-)?)?"
_RELEASE = r"(-[\d.]+)?(\.openmpi|\.mpich)?"
_VENDORS = ("CC", "amdclang", "amdclang++", "icx", "icpx")
_NAMES = "|".join(map(re.escape, (*environment.COMPILERS, *_VENDORS, *environment.LAUNCHERS, *LEFT_ALONE)))
_COMPILER = re.compile(f"{_TRIPLE}({_NAMES}){_RELEASE}")
_SIGN_OF_DRIVER = rb"print-prog-name|-cc1|showme|CCACHE_|DISTCC_|ICECC_"
_TOOL = re.compile(
    f"{_TRIPLE}(gcc-|llvm-)?(ar|ranlib|nm|size|strip|objcopy|objdump|readelf|gcov|config|mpirun|mpiexec|ompi_info){_RELEASE}"
)


class StandIns:
    def __init__(self, project: str, flags: Sequence[str], compilers: Sequence[str]) -> None:
        """`compilers` are what the Makefile has in CC and CXX. They get a stand-in whatever their names.

        The paths depend on the project's folder and not on the flags, since CMake starts anew if a compiler moves.
        """
        self._project = project
        self._compilers = [name for name in compilers if os.path.basename(name) not in environment.PREFIXES]
        self._names = set(map(os.path.basename, self._compilers))
        self._omppd = os.path.abspath(sys.argv[0])
        self._home = _usable_folder()
        self._mirrored: set[str] = set()
        # They stand apart from the scripts, whose dates make and ccache go by.
        self._last_flags = f"{self._home}/{_number(self._omppd, project)}.flags"
        partial = Path(f"{self._last_flags}.{os.urandom(6).hex()}")
        partial.write_bytes(os.fsencode(shlex.join(flags)))
        partial.replace(self._last_flags)

    def for_search_path(self, path: str) -> str:
        """`path`, with a folder of stand-ins before each folder that has compilers."""
        folders = []
        for folder in environment.without_stand_ins(path):
            names = _listing(folder) if os.path.isabs(folder) else []
            if any(self._is_compiler(folder, name) for name in names):
                # `which python3` must give the real program, so only a folder of the compiler's own is linked in whole.
                is_shared = folder.rstrip("/") in _SYSTEM_FOLDERS or "python3" in names
                folders.append(self._mirror(os.path.abspath(folder), is_whole=not is_shared))
            folders.append(folder)
        return ":".join(folders)

    def for_program(self, path: str) -> str:
        """The stand-in for `path` if that is a compiler, else `path`."""
        real = os.path.abspath(os.path.expanduser(path.rpartition(environment.STAND_IN_MARK)[2]))
        folder, name = os.path.split(real)
        if not self._is_compiler(folder, name) or (path not in self._compilers and _is_built_here(Path(real))):
            return path
        return f"{self._mirror(folder, is_whole=True)}/{name}"

    def _is_compiler(self, folder: str, name: str) -> bool:
        is_named = _COMPILER.fullmatch(name) or name in self._names
        return bool(is_named and environment.find_on_path(f"{folder}/{name}"))

    def _mirror(self, folder: str, is_whole: bool) -> str:
        # Each folder has a root of its own, or a link that was made for one could lead another's scripts out of it.
        root = f"{self._home}/{_number(self._omppd, self._project, folder, is_whole)}{environment.STAND_IN_MARK}"
        if root in self._mirrored:
            return root + folder
        self._mirrored.add(root)
        os.makedirs(root + folder, exist_ok=True)
        for name in _listing(folder):
            if self._is_compiler(folder, name):
                self._place_stand_in(root, f"{folder}/{name}")
            elif is_whole or _TOOL.fullmatch(name):
                _link(root, f"{folder}/{name}")
        for name in _listing(os.path.dirname(folder)):
            _link(root, os.path.abspath(f"{folder}/../{name}"))
        return root + folder

    def _place_stand_in(self, root: str, program: str) -> None:
        """A link to a compiler elsewhere stays a link, since Makefiles find an installation by `$(realpath $(CC))`."""
        stand_in, partial = Path(root + program), Path(f"{root}/{os.urandom(6).hex()}")
        folder, name = os.path.split(os.path.realpath(program))
        if (
            folder != os.path.realpath(os.path.dirname(program))
            and _COMPILER.fullmatch(name)
            and name not in environment.LAUNCHERS
        ):
            target = f"{self._mirror(folder, is_whole=True)}/{name}"
            if os.path.realpath(stand_in) == os.path.realpath(target):
                return
            partial.symlink_to(target)
        else:
            settings = {"omppd": self._omppd, "home": self._home, "last_flags": self._last_flags, "program": program}
            text = os.fsencode(_SCRIPT.format(python=sys.executable, stamp=cache.stamp(program), **settings))
            if not stand_in.is_symlink() and stand_in.exists() and stand_in.read_bytes() == text:
                return
            partial.write_bytes(text)
            partial.chmod(0o755)
        partial.replace(stand_in)


def _is_built_here(program: Path) -> bool:
    """The project's own program may be called `bin/gcc`, and `rm` and `install` must get the real one."""
    if not program.resolve().is_relative_to(os.getcwd()):
        return False
    if len(program.name) <= 2:
        return True
    content = program.read_bytes()
    return content.startswith(b"\x7fELF") and not re.search(_SIGN_OF_DRIVER, content)


def _number(*key: object) -> int:
    """A name of digits alone, since a Makefile may search its compiler's path for "cc"."""
    return int.from_bytes(hashlib.sha256(ascii(key).encode()).digest()[:8])


def _listing(folder: str) -> list[str]:
    return os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []


def _link(root: str, path: str) -> None:
    if not os.path.lexists(root + path) and os.path.exists(path):
        with suppress(FileExistsError):
            os.symlink(path, root + path)


def _usable_folder() -> str:
    """A folder of this user's in which scripts can run, and whose path is one word for make, the shell and PATH."""
    beside_cache = os.path.abspath(f"{cache.home()}/omppd-make")
    for folder in (beside_cache, f"{tempfile.gettempdir()}/omppd-make-{os.getuid()}"):
        with suppress(OSError):
            if re.fullmatch(r"[\w/.+@-]+", folder):
                os.makedirs(folder, 0o700, exist_ok=True)
                is_own = os.lstat(folder).st_uid == os.getuid() and os.access(folder, os.W_OK)
                if is_own and not os.statvfs(folder).f_flag & os.ST_NOEXEC:
                    return folder
    raise Refusal(
        f"cannot keep the compilers' stand-ins in {beside_cache} or in the temporary folder",
        "set XDG_CACHE_HOME to a folder that can be written, and whose path has no spaces",
    )
