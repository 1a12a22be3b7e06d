import pytest

from gpu_spy import Spy, build_stand_ins


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    build_stand_ins(folder)
    return folder


@pytest.fixture
def gcc(gcc, monkeypatch):
    """GCC 12 knows only those spellings of `declare target` which GCC 16 warns of."""
    driver = gcc.driver
    monkeypatch.setattr(gcc, "driver", lambda cxx=False: [*driver(cxx), "-Wno-deprecated-openmp"])
    return gcc


@pytest.fixture
def spy(gcc, stand_ins):
    return Spy(gcc, stand_ins)


@pytest.fixture
def gcc_major(gcc):
    return int(gcc.run("gcc", "-dumpversion").stdout.partition(".")[0])
