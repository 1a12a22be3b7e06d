"""The macros that GCC 12 on 64-bit Linux would define by itself, as far as programs commonly test them."""

import re

from omppd.unit.source import Unit

_ALWAYS = {
    **dict.fromkeys(("__STDC__", "__STDC_HOSTED__", "__linux__", "__unix__", "__ELF__", "__LP64__", "_LP64"), "1"),
    **{"__GNUC__": "12", "__GNUC_MINOR__": "2", "__GNUC_PATCHLEVEL__": "0", "__CHAR_BIT__": "8"},
    **{"__SIZEOF_INT__": "4", "__SIZEOF_LONG__": "8", "__SIZEOF_LONG_LONG__": "8", "__SIZEOF_POINTER__": "8"},
    **{"__ORDER_LITTLE_ENDIAN__": "1234", "__ORDER_BIG_ENDIAN__": "4321", "__BYTE_ORDER__": "1234"},
}
_C_VERSIONS = {"89": "", "90": "", "99": "199901L", "11": "201112L", "2x": "202000L", "23": "202311L"}
_CXX_VERSIONS = {"98": "199711L", "03": "199711L", "11": "201103L", "14": "201402L", "20": "202002L", "23": "202100L"}
_MODELS = (("_OPENMP", "omp", "201511"), ("_OPENACC", "acc", "201711"))
# Each implies those before it.
_X86_LEVELS = ("sse", "sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx", "avx2", "avx512f")
_X86_ARCHS = {"arch=x86-64-v2": "sse4.2", "arch=x86-64-v3": "avx2", "arch=x86-64-v4": "avx512f"}


def predefined_macros(unit: Unit, machine: str) -> dict[str, str]:
    standards = [flag[-2:] for flag in unit.flags if flag.startswith("-std=")]
    standard = standards[-1] if standards else ""
    macros = {**_ALWAYS, f"__{machine}__": "1"}
    if unit.cxx:
        macros["__cplusplus"] = _CXX_VERSIONS.get(standard, "201703L")
    elif version := _C_VERSIONS.get(standard, "201710L"):
        macros["__STDC_VERSION__"] = version
    macros |= {name: date for name, model, date in _MODELS if model in unit.models}
    if machine == "x86_64":
        macros |= {f"__{feature.upper().replace('.', '_')}__": "1" for feature in _x86_features(unit)}
    return macros


def _x86_features(unit: Unit) -> set[str]:
    features = {"mmx", "sse2"}
    for flag in unit.flags:
        feature = _X86_ARCHS.get(flag[2:], flag[2:])
        if flag.startswith("-m") and re.fullmatch(r"[a-z][\w.]*", feature):
            features |= {feature, "avx512f"} if feature.startswith("avx512") else {feature}
    highest = max(_X86_LEVELS.index(feature) for feature in features if feature in _X86_LEVELS)
    return features.union(_X86_LEVELS[:highest])
