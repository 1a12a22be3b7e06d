"""omppd's reader of debug information against pyelftools."""

import pytest
from elftools.dwarf.enums import ENUM_DW_AT, ENUM_DW_TAG
from elftools.elf.elffile import ELFFile

from omppd.binary.dwarf import At, Dwarf
from omppd.binary.elf import Elf
from project import FIXTURES


def walk(entries, children):
    for entry in entries:
        yield entry
        yield from walk(children(entry), children)


def values_of(die):
    """Those that omppd uses, as it gives them."""
    values = {}
    for name, attribute in die.attributes.items():
        if ENUM_DW_AT.get(name) in list(At):
            value = attribute.value
            values[ENUM_DW_AT[name]] = (
                value.decode() if isinstance(value, bytes) else None if isinstance(value, list) else value
            )
    return values


@pytest.mark.parametrize(("compiler", "name"), [("gcc", "types.c"), ("g++", "classes.cpp")])
def test_every_entry_is_read_as_pyelftools_reads_it(gcc, compiler, name):
    source = FIXTURES / "layout" / name
    gcc.run(compiler, "-fopenmp", "-foffload=disable", "-w", "-gdwarf-5", "-gz=none", "-c", source, "-o", "a.o")
    dwarf = Dwarf(Elf.open(str(gcc / "a.o")), "")
    mine = [
        (entry.offset, entry.tag, {key: value for key, value in entry.values.items() if key in list(At)})
        for entry in walk(dwarf.top_level(), lambda entry: entry.children())
    ]
    with open(gcc / "a.o", "rb") as file:
        (unit,) = ELFFile(file).get_dwarf_info().iter_CUs()
        dies = walk(unit.get_top_DIE().iter_children(), lambda die: die.iter_children())
        theirs = [(die.offset, ENUM_DW_TAG[die.tag], values_of(die)) for die in dies]
    assert len(mine) > 500
    assert mine == theirs
    assert str(source) in dwarf.files
