"""`omppdcc -E` is a complete record of a unit, so ccache and distcc work around omppd as around any compiler."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from project import BIN, NVPTX
from waiting import wait_until

MODES = {
    "direct": ({}, "direct_cache_hit"),
    "preprocessor": ({"CCACHE_NODIRECT": 1}, "preprocessed_cache_hit"),
    "depend": ({"CCACHE_DEPEND": 1}, "direct_cache_hit"),
}
BOARD = "kind: [nohost, gpu]\narch: [nvptx]\ndefines: {{EXTRA: {}}}\n"
REPORT = """
    #include "both.h"
    #include "width.h"
    #ifndef EXTRA
    #define EXTRA 0
    #endif
    void report(void) { BOTH(WIDTH + EXTRA); }
"""


def counter(project, name):
    return int(dict(line.split("\t") for line in project.run("ccache", "--print-stats").stdout.splitlines())[name])


@pytest.mark.parametrize("mode", MODES)
def test_ccache_hits_until_something_that_only_the_device_sees_changes(sample, mode):
    variables, hit = MODES[mode]
    sample.environment |= {"CCACHE_DIR": sample / "ccache", **variables}
    sample.environment["CCACHE_SLOPPINESS"] = "include_file_mtime,include_file_ctime"
    sample.write("board.yaml", BOARD.format(0))
    sample.write("report.c", REPORT)

    def build():
        (sample / "report.d").unlink(missing_ok=True)
        sample.run("ccache", *sample.driver(), "-fopenmp", "--omppd-targets=./board.yaml@cpu", "-MD", "-c", "report.c")
        assert "gpu/width.h" in (sample / "report.d").read_text()
        return sample.result("main.c", "report.o"), counter(sample, hit)

    assert build() == ("16 128", 0)
    assert build() == ("16 128", 1)
    sample.write("gpu/width.h", "#define WIDTH 256\n")
    assert build() == ("16 256", 1)
    sample.write("board.yaml", BOARD.format(3))
    assert build() == ("16 259", 1)


def test_the_fingerprint_follows_the_compiler_and_the_trait_files(gcc):
    def fingerprint(compiler):
        return gcc.run("omppdcc", f"--omppd-compiler={compiler}", "--omppd-selectors=.", "--omppd-fingerprint").stdout

    first = fingerprint("gcc")
    assert fingerprint("gcc") == first != fingerprint("clang-22")
    gcc.write("board.yaml", BOARD.format(1))
    second = fingerprint("gcc")
    gcc.write("board.yaml", BOARD.format(22))
    assert len({first, second, fingerprint("gcc")}) == 3


def test_ccache_may_stand_on_the_path_as_the_compiler(sample):
    (sample / "bin").mkdir()
    (sample / "bin" / sample.compiler.c).symlink_to(shutil.which("ccache"))
    sample.environment |= {"PATH": f"{sample / 'bin'}:{sample.environment['PATH']}", "CCACHE_DIR": sample / "ccache"}
    assert sample.result(NVPTX, "main.c", "report.c") == "16 128"
    sample.write("gpu/width.h", "#define WIDTH 256\n")
    assert sample.result(NVPTX, "main.c", "report.c") == "16 256"


@pytest.fixture(scope="module")
def worker():
    """A distccd on loopback, and its log. It gives up root, so it needs a folder that anyone can read."""
    with tempfile.TemporaryDirectory() as name, socket.socket() as probe:
        folder = Path(name)
        folder.chmod(0o777)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        (folder / "allowed").write_text(f"{BIN / 'omppdcc'}\n")
        options = (
            f"--daemon --no-detach --log-stderr --verbose --jobs 1 --listen 127.0.0.1 --allow 127.0.0.1 --port {port}"
        )
        variables = {**os.environ, "DISTCC_CMDLIST": str(folder / "allowed"), "XDG_CACHE_HOME": str(folder / "cache")}
        log = folder / "log"
        with (
            log.open("w") as file,
            subprocess.Popen(["distccd", *options.split()], env=variables, stderr=file) as daemon,
        ):
            try:
                wait_until(lambda: "listening on" in log.read_text())
                yield f"127.0.0.1:{port}", log
            finally:
                daemon.terminate()


def test_distcc_compiles_every_pass_on_the_worker(sample, worker):
    address, log = worker
    sample.environment |= {"DISTCC_HOSTS": address, "DISTCC_FALLBACK": 0, "DISTCC_DIR": sample.folder}
    sample.write("plain.cpp", '#include "both.h"\nextern "C" void report() { BOTH(7); }\n')
    earlier = log.read_text().count("COMPILE_OK")

    sample.run("distcc", *sample.driver(), "-fopenmp", NVPTX, "-MD", "-g", "-c", "report.c")
    assert sample.result("main.c", "report.o") == "16 128"
    assert "gpu/width.h" in (sample / "report.d").read_text()

    sample.run("omppd", "wrap", NVPTX, "distcc", sample.compiler.cxx, "-fopenmp", "-c", "plain.cpp")
    assert sample.result("-x", "c", "main.c", "-x", "none", "plain.o", cxx=True) == "7 7"

    sample.write("gpu/width.h", "#define WIDTH 256\n")
    both = {"CCACHE_DIR": sample / "ccache", "CCACHE_PREFIX": "distcc"}
    sample.run("omppd", "wrap", NVPTX, "ccache", sample.compiler.c, "-fopenmp", "-c", "report.c", **both)
    assert sample.result("main.c", "report.o") == "16 256"
    assert log.read_text().count("COMPILE_OK") == earlier + 3
