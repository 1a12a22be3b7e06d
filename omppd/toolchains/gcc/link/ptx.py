"""Edits to an image's PTX, for faults of GCC's tools. They are made in the C text, which has a string for each line."""

import glob
import re
from collections.abc import Mapping

from omppd.abi.demangling import demangled
from omppd.support.diagnostics import unsupported
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_text
from omppd.toolchains.gcc.link.image_tables import source_symbol

_ALIAS = lazy_pattern(r"\.alias ([\w$]+), ?([\w$]+);")
_PREAMBLE = lazy_pattern(r"// BEGIN PREAMBLE\n(?s:.*?)// END PREAMBLE\n")
_FILE = lazy_pattern(r"\.file \d.*")
_COMPLETE_OBJECT = lazy_pattern(r"(?<=[CD])1(?=[EI])")  # in the symbol of a constructor or a destructor
_NAME = r"(?<![\w$%.])[\w$]+"
_NEXT_LINE = '\\n"\n\t"'
_MODULE = lazy_pattern(r'ptx_code_\d+\[\] =((?:\s*".*")+)')
_WITHOUT_RESULT = lazy_pattern(
    rf'\.func (?P<name>{_NAME}) \((?P<parameters>[^()]*)\)(?:[\s"{{]|\\n)*(?:\.reg \.(?P<type>\w+) %value;)?'
    r'(?P<loads>(?:(?:[\s"]|\\n)*(?:\.reg \.\w+ %ar\d+|ld\.param\.\w+ %ar\d+,\[%in_ar\d+\]);)*)'
)
_TEAM_COUNT = ".global .align 4 .u32 gomp_num_teams_var[1];"


def alias_definitions(folder: str, messages: str) -> str:
    """If the linker has missed an alias: an object that claims to define them all, in the comments that it goes by."""
    assembly = _assembly(folder)
    names, preamble = [alias for alias, _ in _ALIAS.findall(assembly)], _PREAMBLE.search(assembly)
    if not preamble or set(re.findall(r"unresolved symbol (\S+)", messages)).isdisjoint(names):
        return ""
    return preamble[0].replace("\t", " ") + "".join(f"// BEGIN GLOBAL FUNCTION DEF: {name}\n" for name in names)


def has_quotation_mark_in_a_file(folder: str) -> bool:
    """PTX has no way to write one."""
    return bool(re.search(r'(?m)^\s*\.file\s.*\\"', _assembly(folder)))


def may_return_empty_struct(messages: str) -> bool:
    """By what `ptxas` says of such a function, or of a call of one."""
    return bool(re.search("Call has wrong number of parameters|Arguments mismatch for instruction", messages))


def own_module(text: str) -> str:
    """The PTX of the program's code. The modules behind it are GCC's libraries."""
    strings = re.findall(r'"(.*)"', next(_MODULE.finditer(text))[1])
    return re.sub(r"\\(.)", lambda escape: "\n" if escape[1] == "n" else escape[1], "".join(strings))


def _assembly(folder: str) -> str:
    return "".join(map(read_text, glob.glob(f"{glob.escape(folder)}/*.mkoffload*.s")))


def edited(text: str, sizes: Mapping[str, int], label: str) -> str:
    """`sizes` are those to which some variables are cut."""
    for name, size in sizes.items():
        text = _without_padding(text, name, size, label)
    text = _FILE.sub(lambda line: line[0].replace(r"\\\"", "'"), text)
    if ".alias " in text:
        text = _without_aliases(text)
    if _COMPLETE_OBJECT.search(text):
        text = _without_local_aliases(text)
    # A recursive function calls itself by such a name, which GCC may leave undefined.
    if "$localalias" in text:
        text = re.sub(r"(\bcall\b[^;\n]*\w)\$localalias\b(?!\$)", r"\1", text)
    has_team_count = f".visible {_TEAM_COUNT}" in text

    def own_edits(module: re.Match[str]) -> str:
        code = _with_empty_results(module[0])
        return _with_one_team(code) if has_team_count and "omp_get_num_teams" in code else code

    return _MODULE.sub(own_edits, text, count=1)


def _with_empty_results(code: str) -> str:
    """GCC 12 declares a function that returns an empty struct as taking the result's address. Its body and its callers
    have no such parameter, and expect a result in a register.

    .func f (.u64 %in_ar0, .f32 %in_ar1)     ->     .func (.u32 %value_out) f (.f32 %in_ar0)
    """
    called = set(re.findall(rf"\(%value_in\), ?({_NAME})", code))
    # Another function that takes such an address may have it in `%value` too.
    results = {
        found["name"]: found["type"]
        for found in _WITHOUT_RESULT.finditer(code)
        if found["type"] and (found["type"] != "u64" or found["name"] in called)
    }

    def declared_anew(found: re.Match[str]) -> str:
        if found["name"] not in results:
            return found[0]
        types = list(enumerate(re.findall(r"\.param \.(\w+)", found["parameters"])[1:]))
        parameters = ", ".join(f".param .{each} %in_ar{at}" for at, each in types)
        loads = (f"{_NEXT_LINE}.reg .{each} %ar{at}; ld.param.{each} %ar{at},[%in_ar{at}];" for at, each in types)
        head = f".func (.param .{results[found['name']]} %value_out) {found['name']}"
        between = code[found.end("parameters") + 1 : found.start("loads")]
        return head + (f" ({parameters})" if types else "") + between + ("".join(loads) if found["loads"] else "")

    return _WITHOUT_RESULT.sub(declared_anew, code) if results else code


def _with_one_team(code: str) -> str:
    """Only `teams` sets libgomp's count, so another kernel would see the last one's. Such a kernel has one block."""
    call, preamble = "call.uni gomp_nvptx_main,", "// END PREAMBLE"
    reset = (
        ".reg .pred %is_alone; mov.u32 %r0,%nctaid.x; setp.eq.u32 %is_alone,%r0,1; mov.u32 %r0,0; "
        "@%is_alone st.global.u32 [gomp_num_teams_var],%r0;"
    )
    code = code.replace(preamble, f"{preamble}{_NEXT_LINE}.extern {_TEAM_COUNT}", 1)
    return re.sub(rf"\{{(?=[^{{}}]*{re.escape(call)})", lambda _: f"{{ {reset} }}{_NEXT_LINE}{{", code)


def _without_aliases(text: str) -> str:
    """Each use of one names its function instead, so that nothing depends on how a driver links aliases."""
    functions = dict(_ALIAS.findall(text))
    text = _ALIAS.sub("", text)
    declaration = rf"(?:\.\w+ )*\.func (?:\([^()]*\) ?)?({_NAME}) ?(?:\([^()]*\))?;"
    text = re.sub(declaration, lambda found: "" if found[1] in functions else found[0], text)
    # The comments stay, and so do the names by which `mkoffload` lists kernels and variables.
    return re.sub(rf"// BEGIN .*|{_NAME}", lambda found: functions.get(found[0], found[0]), text)


def _without_local_aliases(text: str) -> str:
    """GCC declares no second name for a constructor or destructor that is local to the image, yet calls it by that."""
    declared = set(re.findall(rf"FUNCTION (?:DECL|DEF): ({_NAME})", text))

    def function_of(symbol: re.Match[str]) -> str:
        name = symbol[0]
        others = (f"{name[: found.start()]}2{name[found.end() :]}" for found in _COMPLETE_OBJECT.finditer(name))
        return name if name in declared else next((other for other in others if other in declared), name)

    return re.sub(r"(?<![\w$])_Z[\w$]+", function_of, text)


def _without_padding(text: str, name: str, size: int, label: str) -> str:
    """GCC writes a struct as whole words, but libgomp demands the host's size, which a flexible member can make odd.

    .u64 table[2] = {3,197121}     ->     .u8 table[11] = {3,0,0,0,0,0,0,0,1,2,3}
    """

    def in_bytes(found: re.Match[str]) -> str:
        head = f".u8 {name}[{size}]"
        if found["values"] is None:
            return head
        values, width = re.findall(r'[^\s,"]+', found["values"].replace("\\n", "")), int(found["bits"]) // 8
        if not all(re.fullmatch(r"-?\d+", value) for value in values):
            problem = f"GCC pads '{demangled(source_symbol(name))}' for {label}, so it cannot be paired with the host's"
            raise unsupported(problem, f"give its flexible member a multiple of {width} bytes")
        data = b"".join((int(value) % 256**width).to_bytes(width, "little") for value in values)
        return f"{head} = {{{','.join(map(str, data[:size]))}}}"

    definition = rf'\.[usb](?P<bits>\d+) {re.escape(name)}\[\d+\](?: ?=(?:[\s"]|\\n)*\{{(?P<values>[^}}]*)\}})?'
    return re.sub(definition, in_bytes, text)
