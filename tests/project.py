"""A folder of sources, and the commands that a user would run in it."""

import os
import platform
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
BIN = Path(sys.executable).parent

# An outer make's jobserver is not the tests' to use, and without bytecode every call would compile omppd again.
_NOT_INHERITED = ("MAKE", "MFLAGS", "PYTHONDONTWRITEBYTECODE")
# Not every distribution has these. `gcc` and `g++` are taken for granted.
_OPTIONAL_COMPILER = re.compile(r"clang(\+\+)?-\d+")
_NO_OFFLOAD_COMPILER = re.compile(r"apt install gcc-(\d+)-offload-(\w+)")

NVPTX = "--omppd-targets=nvptx:sm_80@cpu"
AMDGCN = "--omppd-targets=amdgcn:gfx906@cpu"
HOST_ALONE = "--omppd-targets=none"
BOTH_GPUS = "--omppd-targets=nvptx:sm_80,amdgcn:gfx906"


class Compiler(NamedTuple):
    family: str
    c: str
    cxx: str


GCC = Compiler("gcc", "gcc", "g++")
_CLANG_RELEASE = os.environ.get("OMPPD_TEST_CLANG", "22")
CLANG = Compiler("clang", f"clang-{_CLANG_RELEASE}", f"clang++-{_CLANG_RELEASE}")


def require(*programs):
    """Skip the test if this system lacks one."""
    if missing := [program for program in programs if not shutil.which(program)]:
        report = pytest.fail if os.environ.get("OMPPD_TEST_SKIPS_NOTHING") else pytest.skip
        report(f"{missing[0]} is not installed")


def installed(compiler):
    require(compiler.c, compiler.cxx)
    return compiler


def region(selector, body):
    return f"#pragma omp begin declare variant match({selector})\n{body}\n#pragma omp end declare variant\n"


def per_target(on_nvptx, on_host):
    return region("device={arch(nvptx)}", on_nvptx) + region("device={kind(host)}", on_host)


def copy_checkout(destination, *left_out):
    """Without what building and testing leave in it. Only the `build` at its top is such a folder."""
    by_name = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", *left_out)

    def ignored(folder, names):
        return by_name(folder, names) | ({"build"} if Path(folder) == ROOT else set())

    shutil.copytree(ROOT, destination, symlinks=True, ignore=ignored)


class Project:
    """Every project has `both.h`, whose BOTH(x) prints x as the host computes it and then as the device does."""

    def __init__(self, folder, compiler):
        self.folder = folder
        self.compiler = installed(compiler)
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)},
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "LC_ALL": "C",
            "OMP_TARGET_OFFLOAD": "mandatory",
        }
        self.write("both.h", (FIXTURES / "both.h").read_bytes())

    def __truediv__(self, name):
        return self.folder / name

    def write(self, name, *pieces):
        """Text pieces are dedented and lose one leading newline; bytes are written as they are."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            b"".join(p if isinstance(p, bytes) else textwrap.dedent(p).removeprefix("\n").encode() for p in pieces)
        )
        return name

    def run(self, *command, status=0, stdin=None, timeout=300, **variables):
        """`status=None` accepts any. Keyword arguments in capitals are environment variables."""
        words = [str(word).rpartition("=")[2] for word in (*command, *variables.values())]
        require(*filter(_OPTIONAL_COMPILER.fullmatch, words))
        completed = subprocess.run(
            [str(word) for word in command],
            cwd=self.folder,
            env={name: str(value) for name, value in (self.environment | variables).items() if value is not None},
            input=stdin,
            stdin=subprocess.DEVNULL if stdin is None else None,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
        )
        assert "Traceback" not in completed.stderr, completed.stderr
        if status == 0 and (absent := _NO_OFFLOAD_COMPILER.search(completed.stderr)):
            triple = {"nvptx": "nvptx-none", "amdgcn": "amdgcn-amdhsa"}[absent[2]]
            require(f"{platform.machine()}-linux-gnu-accel-{triple}-gcc-{absent[1]}")
        assert status in (None, completed.returncode), (
            f"{command}: {completed.returncode}\n{completed.stdout}{completed.stderr}"
        )
        return completed

    def driver(self, cxx=False):
        wrapper, compiler = ("omppdc++", self.compiler.cxx) if cxx else ("omppdcc", self.compiler.c)
        return [wrapper, f"--omppd-compiler={compiler}"]

    def cc(self, *arguments, cxx=None, **options):
        """Run the wrapper with -fopenmp: omppdc++ if an argument is a C++ source, else omppdcc."""
        if cxx is None:
            cxx = any(str(argument).endswith((".cpp", ".ii")) for argument in arguments)
        return self.run(*self.driver(cxx), "-fopenmp", *arguments, **options)

    def prints(self, program="./program", **variables):
        """What a program prints, with each run of white space as one space."""
        return " ".join(self.run(program, **variables).stdout.split())

    def result(self, *arguments, **options):
        """Build, with nothing on standard error, and return what the program prints."""
        assert self.cc(*arguments, "-o", "program", **options).stderr == ""
        return self.prints()

    def refusal(self, *arguments, **options):
        """The message of a build that must fail and leave no output."""
        (self / "refused").unlink(missing_ok=True)
        completed = self.cc(*arguments, "-o", "refused", status=1, **options)
        assert not (self / "refused").exists()
        return completed.stderr
