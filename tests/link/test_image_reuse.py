"""A GPU image is reused when its inputs have not changed, and only then."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from omppd.support.cache import SIZE_LIMIT
from project import per_target

SOURCE = """
    #include <stdio.h>
    static void report(void) {{ {host} }}
    int main(void) {{
      int x = 0;
      #pragma omp target map(x)
      x = {device};
      report();
    }}
    """


class Builds:
    """GCC's assembler for PTX runs `ptxas` once for each image, so a stand-in for that counts them."""

    def __init__(self, project):
        self.project = project
        self.write_ptxas("")
        project.environment["PATH"] = f"{project / 'tools'}:{project.environment['PATH']}"
        project.environment["XDG_CACHE_HOME"] = project / "cache"
        self.edit()

    def write_ptxas(self, comment):
        self.project.write("tools/ptxas", f'#!/bin/sh\n#{comment}\necho "$@" >> "{self.project / "runs"}"\n')
        (self.project / "tools/ptxas").chmod(0o755)

    def edit(self, host='puts("first");', device=1111111, prologue=""):
        self.project.write("a.c", prologue, SOURCE.format(host=host, device=device))

    def builds_image(self, *flags, isa="sm_80", **variables):
        self.project.write("runs", "")
        self.project.cc(f"--omppd-targets=nvptx:{isa}", "a.c", *flags, "-o", "program", **variables)
        return (self.project / "runs").read_text() != ""

    def program(self):
        return (self.project / "program").read_bytes()


@pytest.fixture
def builds(gcc):
    return Builds(gcc)


@pytest.mark.parametrize("prologue", ["", per_target("#define MARK 2", "#define MARK 1")], ids=["agrees", "differs"])
@pytest.mark.parametrize("flags", [["-O0"], ["-O2"]], ids=" ".join)
def test_an_edit_of_host_code_reuses_the_image(builds, gcc, spy, prologue, flags):
    device = "MARK" if prologue else "1"
    builds.edit(device=device, prologue=prologue)
    assert builds.builds_image(*flags)
    first = builds.program()
    assert not builds.builds_image(*flags)
    assert builds.program() == first
    builds.edit(host='for (int i = 0; i < 2; i++) puts("second");', device=device, prologue=prologue)
    gcc.write("more.c", "int more(void) { return 3; }\n")
    assert not builds.builds_image(*flags, "more.c")
    assert spy.events() == ["launch main 1", "second", "second"]


def test_each_input_counts(builds, gcc):
    assert builds.builds_image()
    builds.edit(device=2222222)
    assert builds.builds_image()
    assert b"2222222" in builds.program() and b"1111111" not in builds.program()
    assert builds.builds_image(isa="sm_75")
    assert b"sm_75" in builds.program()
    for flags in (["-O2"], ["-g"], ["-foffload-options=-O1"], ["-ffast-math"]):
        assert builds.builds_image(*flags)
        assert not builds.builds_image(*flags)
    gcc.write("b.c", "void b(void) {\n#pragma omp target\n;\n}\n")
    assert builds.builds_image("b.c")
    builds.write_ptxas("another release")
    assert builds.builds_image()


def test_a_changed_device_library_counts(builds, gcc):
    """-B puts a folder of links to the offload compiler first, so that a file in it can be changed."""
    installed = os.path.dirname(gcc.run("gcc", "-print-prog-name=accel/nvptx-none/mkoffload").stdout.strip())
    own = gcc / "prefix/accel/nvptx-none"
    own.mkdir(parents=True)
    (own / "mkoffload").symlink_to(f"{installed}/mkoffload")
    assert builds.builds_image("-Bprefix/")
    assert not builds.builds_image("-Bprefix/")
    gcc.write(own / "libextra.a", "!<arch>\n")
    assert builds.builds_image("-Bprefix/")


def test_an_image_with_a_library_of_the_users_is_never_reused(builds, gcc):
    shutil.copy(gcc.run("gcc", "-print-file-name=accel/nvptx-none/libatomic.a").stdout.strip(), gcc / "libown.a")
    naming = f"-foffload-options=-L{gcc.folder} -lown"
    assert builds.builds_image(naming) and builds.builds_image(naming)
    # GCC also honours what a compile was told.
    gcc.cc("--omppd-targets=nvptx:sm_80", naming, "-c", "a.c", "-o", "told.o")
    gcc.write("a.c", "")
    assert builds.builds_image("told.o") and builds.builds_image("told.o")


def test_a_cache_that_is_damaged_or_cannot_be_written(builds, gcc):
    builds.builds_image()
    first = builds.program()
    for damage in (lambda data: data[: len(data) // 2], lambda data: data[:-99] + bytes(9) + data[-90:], lambda _: b""):
        entries = [path for path in (gcc / "cache").rglob("*") if path.is_file()]
        largest = max(entries, key=lambda path: path.stat().st_size)
        largest.write_bytes(damage(largest.read_bytes()))
        assert builds.builds_image()
        assert builds.program() == first
    # Not even root can make a folder inside a file.
    assert builds.builds_image(XDG_CACHE_HOME=None, HOME=gcc / "a.c")
    assert builds.program() == first


def test_links_side_by_side(builds, gcc):
    def link(number):
        gcc.cc(f"{number % 2}.o", "-o", f"program{number}")
        return (gcc / f"program{number}").read_bytes()

    for number in range(2):
        builds.edit(device=7777770 + number)
        gcc.cc("--omppd-targets=nvptx:sm_80", "-c", "a.c", "-o", f"{number}.o")
    shutil.rmtree(gcc / "cache")
    with ThreadPoolExecutor(6) as pool:
        programs = list(pool.map(link, range(6)))
    assert programs == programs[:2] * 3
    assert b"7777770" in programs[0] and b"7777771" in programs[1]


def test_storing_an_image_drops_the_oldest_entries_of_a_full_cache(builds, gcc):
    builds.builds_image()
    old = gcc / "cache/omppd/0123456789abcdef"
    with old.open("wb") as file:
        file.truncate(SIZE_LIMIT)
    os.utime(old, (0, 0))
    assert builds.builds_image("-O1")
    assert not old.exists()
    assert not builds.builds_image("-O1")
