"""Fixtures that give each test an empty folder in which to build with the installed omppd."""

import os

import pytest

from project import CLANG, GCC, Project


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests share one cache, and leave the user's alone."""
    shared = tmp_path_factory.getbasetemp()
    os.environ["XDG_CACHE_HOME"] = str((shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared) / "cache")


@pytest.fixture(params=[GCC, CLANG], ids=lambda compiler: compiler.family)
def project(request, tmp_path):
    """Runs the test once under each compiler."""
    return Project(tmp_path, request.param)


@pytest.fixture
def gcc(tmp_path):
    return Project(tmp_path, GCC)


@pytest.fixture
def clang(tmp_path):
    return Project(tmp_path, CLANG)
