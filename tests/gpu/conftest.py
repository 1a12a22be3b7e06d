import subprocess

import pytest

from project import GCC, ROOT, Project


@pytest.fixture(scope="session")
def interpreter(tmp_path_factory):
    """The folder of a libcuda.so.1 that interprets PTX."""
    folder = tmp_path_factory.mktemp("interpreter")
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-soname,libcuda.so.1,-z,nodelete"]
    subprocess.run(["g++", *flags, ROOT / "tests/ptx/driver.cpp", "-o", folder / "libcuda.so.1"], check=True)
    return folder


@pytest.fixture
def gpu(tmp_path, interpreter):
    """A project under GCC, on a machine whose one GPU is the interpreter's."""
    project = Project(tmp_path, GCC)
    project.environment["LD_LIBRARY_PATH"] = str(interpreter)
    return project
