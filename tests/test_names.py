"""One name for each idea."""

import re
from collections import defaultdict
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "omppd"


def test_no_class_name_is_defined_twice():
    """A class may have a counterpart in the same file of the other compiler's package."""
    files = defaultdict(set)
    for path in PACKAGE.rglob("*.py"):
        file = re.sub(r"^toolchains/(gcc|clang)/", "toolchains/*/", path.relative_to(PACKAGE).as_posix())
        for name in re.findall(r"^class (\w+)", path.read_text(), re.MULTILINE):
            files[name].add(file)
    assert len(files) > 100
    assert {name: places for name, places in files.items() if len(places) > 1} == {}
