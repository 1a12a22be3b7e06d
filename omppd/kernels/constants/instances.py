"""Locals whose types hold a per-target value as a template argument, as `tile<WIDTH> t;` does.

The host makes a `tile<16>`, and the kernel would run the code of `tile<128>` on it. Their layouts may well agree.
"""

from collections.abc import Iterator

from omppd.kernels.constants.declarations import Local, locals_of
from omppd.kernels.constants.differences import differences
from omppd.kernels.constants.host_functions import HostFunction, functions_at, host_functions
from omppd.kernels.index import counterpart, index_of
from omppd.support.diagnostics import Diagnostic, Note, Place
from omppd.syntax.declarators import TAGS, after_angles, tag_body
from omppd.syntax.unit import Parsed


def other_instances(host: Parsed, device: Parsed, closures: frozenset[Place], label: str) -> Iterator[Diagnostic]:
    handing_over = functions_at(device, closures)
    for item in host_functions(device, closures):
        function, twin = HostFunction(device, item), counterpart(item, device, host)
        used = function.names_for_devices()
        candidates = [local for local in function.locals if local.name in used and _template_arguments(device, local)]
        if not candidates or not twin:
            continue
        on_host = {(local.name, host.tokens.location(local.head[0])[:2]): local for local in locals_of(host, twin)}
        own_names = {name for local in function.locals for name in local.names}
        for local in candidates:
            body = function.body_at(local.head[0])
            # A lambda's own variables may be a kernel's. If they cross, the compilers describe them.
            if body is None or not (function.holds_directive(body) or (body == item.body and item in handing_over)):
                continue
            place = device.tokens.location(local.head[0])
            partner = on_host.get((local.name, place[:2]))
            if partner and _values_may_differ(host, partner, device, local, own_names):
                text = f"the host makes '{local.name}' with template arguments that may differ from those for {label}"
                note = Note("give it the same arguments for every target, or declare it inside the kernel")
                yield Diagnostic("layout-mismatch", text, place, (note,), names=(local.name,))


def _template_arguments(unit: Parsed, local: Local) -> list[str]:
    """The tokens of those in a variable's type. For `auto`, that is the type which starts its initializer."""
    tokens, words = unit.tokens, unit.tokens.words
    first, last = local.head
    if words[first] in ("typedef", "using") or not local.declaration.parts:
        return []
    if "auto" in words[first:last] and local.initializer:
        first = last = local.initializer[0]
        if words[first] == "static_cast" and tokens.is_in_system_header(first):
            # omppd has written the host's value here.
            return []
        while words[last] == "::" or words[last].isidentifier():
            last += 1
    opening = next((index for index in tokens.level(first, last + 1) if words[index] == "<"), None)
    return words[opening + 1 : after_angles(tokens, opening) - 1] if opening else []


def _values_may_differ(host: Parsed, mine: Local, device: Parsed, theirs: Local, own_names: set[str]) -> bool:
    """The function's own constants have the host's values already, and types are the layout check's business."""
    arguments = [_template_arguments(host, mine), _template_arguments(device, theirs)]
    literals = [[word for word in words if word[0].isdigit() or word in ("true", "false")] for words in arguments]
    names = {word for word in arguments[1] if word not in own_names and _names_a_value(device, word)}
    return literals[0] != literals[1] or differences(host, device).may_differ(names)


def _names_a_value(unit: Parsed, name: str) -> bool:
    words = unit.tokens.words
    for item in index_of(unit).by_name.get(name, ()):
        is_type = words[item.start] in ("typedef", "using") or (words[item.start] in TAGS and item.name != name)
        is_enumerator = words[item.start] == "enum" and words[tag_body(unit.tokens, item.start, item.last)[0]] != name
        if is_enumerator or not is_type:
            return True
    return False
