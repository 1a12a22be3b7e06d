"""The names that device code uses, from the `ssa` dump."""

import re

from omppd.abi.dwarf_index import unmangled_name
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.gcc.flow.listing import DECLARED, is_device_code, split_functions, without_number

_PLACE_OR_STRING = lazy_pattern(r'\[[^][\n]*:\d+:\d+[^][\n]*\]|"(?:[^"\\\n]|\\.)*"')
_VARIABLE = lazy_pattern(rf"(?<![\w$.#])(?<!->)(?<!struct )(?!\.)(?:{DECLARED})(?! \()")


def names_in_device_code(dump: str) -> frozenset[str]:
    """What the functions for devices use, besides their own locals: `table` in this one.

    __attribute__((omp declare target))
    int look_upD.1981 (int atD.1980)
    {
      <bb 2> :
      [a.c:3:41] _2 = [a.c:3:41] tableD.1979[at_1(D)];
    """
    names: set[str] = set()
    for function in filter(is_device_code, split_functions(dump).values()):
        head, _, code = function.partition("<bb ")
        used = set(_VARIABLE.findall(_PLACE_OR_STRING.sub("", code))) - set(re.findall(DECLARED, head))
        names.update(unmangled_name(without_number(name)) for name in used)
    return frozenset(names)
