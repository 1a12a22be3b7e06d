"""Points a lambda's captures by reference at a kernel's private variables, as Clang does for a GPU but not a processor.

    call void @llvm.memcpy.p0.p0.i64(ptr %fill1, ptr %0, i64 16, i1 false)    ; a thread's copy of the lambda
    %omppd.capture.0 = getelementptr i8, ptr %fill1, i64 8
    store ptr %factor.addr, ptr %omppd.capture.0

Only debug information says which variable a field captures. The run time mends the captures of mapped variables.
"""

import re
from collections.abc import Iterator

from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, apply_edits
from omppd.toolchains.clang.compile.kernels import PREFIX
from omppd.toolchains.clang.ir import Function, Module, Node

DESCRIBING_VARIABLES = ("-debug-info-kind=constructor",)
_LAMBDA_WITH_POINTER = lazy_pattern(r"\n%class\.anon[.\d]* = type .*\bptr\b")
_WRAPPERS = ("DW_TAG_typedef", "DW_TAG_const_type", "DW_TAG_volatile_type", "DW_TAG_restrict_type")
_REFERENCES = ("DW_TAG_reference_type", "DW_TAG_rvalue_reference_type")


def may_capture_by_reference(ir: str) -> bool:
    return PREFIX in ir and _LAMBDA_WITH_POINTER.search(ir) is not None


def with_private_captures(ir: str) -> str:
    if not may_capture_by_reference(ir):
        return ir
    module = Module(ir)
    regions = (function for function in module.functions_named(PREFIX) if function.is_defined)
    return apply_edits(ir, [edit for region in regions for edit in _edits(module, region)])


def _edits(module: Module, region: Function) -> Iterator[Edit]:
    """`region` is a kernel, or a part of one that teams or threads run."""
    variables, body = module.variables_of(region), module.body(region)
    arguments = {node["name"]: node for node in variables.values() if "arg" in node and "line" in node}
    private = {
        node["name"]: place
        for place, node in variables.items()
        if node.get("name") in arguments
        and ("arg" in node or "DIFlagArtificial" in node.get("flags", ""))
        and _type(module, node["type"]).get("tag") not in _REFERENCES
        # The private copy of a section or of an array of variable length is made later, and elsewhere.
        and re.search(rf'%"?{re.escape(place)}"? = alloca [^,]*, align', body)
    }
    for name, argument in arguments.items():
        fields = [
            (int(field.get("offset", "0")) // 8, private[field["name"]])
            for field in _references_in_lambda(module, argument)
            if field["name"] in private and _lies_between(module, arguments[field["name"]], field, region)
        ]
        if not fields:
            continue
        if name in private:
            place = re.escape(private[name])
            copy = re.search(rf'(?:call|invoke) void @[^(\n]*\(ptr [^,%]*(%"?{place}"?), ptr .*', body)
        else:
            # A mapped lambda is shared, so only the kernel's first thread may change it.
            stored = rf'store ptr (%"?{re.escape(name)}"?), ptr .*'
            copy = None if "omp_outlined" in region.name else re.search(stored, body)
        if copy:
            at = region.body_start + _end_of_instruction(body, copy)
            yield Edit(at, at, "".join(_store(copy[1], f"{at}.{offset}", offset, place) for offset, place in fields))


def _store(lambda_: str, label: str, offset: int, place: str) -> str:
    field = f"%omppd.capture.{label}"
    store = f'store ptr %"{place}", ptr {field}, !nosanitize !{{}}'
    return f"\n  {field} = getelementptr i8, ptr {lambda_}, i64 {offset}\n  {store}"


def _end_of_instruction(body: str, instruction: re.Match[str]) -> int:
    """An `invoke` goes on at a label."""
    label = re.match(r"\n +to label %(\S+)", body[instruction.end() :])
    return body.index("\n", body.index(f"\n{label[1]}:") + 1) if label else instruction.end()


def _type(module: Module, reference: str) -> Node:
    node = module.node(reference)
    return _type(module, node["baseType"]) if node.get("tag") in _WRAPPERS else node


def _references_in_lambda(module: Module, argument: Node) -> list[Node]:
    type_ = _type(module, argument["type"])
    if type_.get("tag") in _REFERENCES:
        type_ = _type(module, type_["baseType"])
    if type_.get("tag") != "DW_TAG_class_type" or "name" in type_:
        return []
    members = map(module.node, module.node(type_.get("elements", "!{}")).elements)
    fields = (member for member in members if member.get("tag") == "DW_TAG_member" and "name" in member)
    return [field for field in fields if _type(module, field["baseType"]).get("tag") in _REFERENCES]


def _lies_between(module: Module, variable: Node, capture: Node, region: Function) -> bool:
    """Whether the name means that variable. A lambda from another function may capture a namesake."""
    places = (variable, capture, module.node(region.debug))
    files = {module.node(each.get("file", "")).get("filename", "").removesuffix("/") for each in places}
    lines = [int(each.get("line", "0")) for each in places]
    return len(files) == 1 and lines == sorted(lines)
