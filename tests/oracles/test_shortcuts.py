"""With every shortcut turned off, a program prints the same and its devices define the same symbols."""

import pytest

from omppd.binary.elf import Elf
from omppd.link.units import read_manifests
from oracles import judge
from oracles.programs import CASES, LANGUAGES
from oracles.seeds import long_seeds
from project import NVPTX

NO_SHORTCUTS = "--omppd-no-shortcuts"


def device_symbols(built):
    """For each object, the external symbols that its device code defines, and its count of kernels."""
    units = [read_manifests(Elf.open(str(path))) for path in built.objects]
    return [
        (
            {symbol for unit in found for each in unit.passes for symbol in each.defines},
            sum(len(unit.kernels) for unit in found),
        )
        for found in units
    ]


@pytest.mark.parametrize("seed", long_seeds() or [3])
@pytest.mark.parametrize("language", LANGUAGES)
def test_shortcuts_change_nothing(project, language, seed):
    numbers = range(CASES if long_seeds() else CASES // 3)
    usual = judge.build_seed(project, seed, language, numbers, "-O1")
    symbols = device_symbols(usual)
    thorough = judge.build_seed(project, seed, language, numbers, "-O1", NO_SHORTCUTS)
    assert usual.output == thorough.output
    assert any(kernels and defined for defined, kernels in symbols)
    assert symbols == device_symbols(thorough)


def test_a_plain_kernel_gets_a_pass_of_its_own(project):
    project.write("a.c", '#include "both.h"\nint main(void) { BOTH(6 * 7); }\n')
    assert project.result(NVPTX, NO_SHORTCUTS, "a.c") == "42 42"
    plans = [project.cc(NVPTX, "--omppd-plan", *flags, "-c", "a.c").stdout for flags in ([], [NO_SHORTCUTS])]
    assert plans[0] != plans[1]
