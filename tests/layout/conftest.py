import shutil

import pytest

from project import FIXTURES


@pytest.fixture(autouse=True)
def per_target_macro(tmp_path):
    """Every project here has `per.h`."""
    shutil.copy(FIXTURES / "layout/per.h", tmp_path)
