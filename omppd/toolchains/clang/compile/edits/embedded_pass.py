"""Edits of the IR of a pass for the embedded device."""

import re

from omppd.support.patterns import lazy_pattern

# The link looks for this symbol in each unit's code.
ANY_ALIGNMENT = "omppd_any_alignment"
_ACCESS = lazy_pattern(
    r"^(?!.*\b(?:alloca|atomic|atomicrmw|cmpxchg)\b)(?: |define ).*\balign (?:16|\d{2,})\b.*", re.MULTILINE
)
_WIDE = lazy_pattern(r"\balign \d{2,}\b")
# An access to a scalar that has more than Clang gives to any variable by itself.
_ASKED_FOR = lazy_pattern(r"^ .*\b(?:load|store) [^<\n]*\balign (?!16\b)\d{2,}\b", re.MULTILINE)
_ASSUMPTION = lazy_pattern(r'^ *call void @llvm\.assume\(i1 true\) \[ "align".*\n', re.MULTILINE)
_BIT_FIELD_UPDATE = lazy_pattern(
    r"^( *(%bf\.load\d*) = load .*)(?=\n(?:.*\n){0,3}? *%bf\.clear\d* = and \w+ \2,.*\n *%bf\.set)", re.MULTILINE
)
# Clang writes one for each `threadprivate` variable, and it would need the host's.
_THREAD_WRAPPER = lazy_pattern(r"^define weak_odr hidden [^@\n]*(@_ZTW[\w$.]+\()(?s:.*?)^}", re.MULTILINE)
# The instrumentation passes over these.
_UNREPORTED_UPDATE = lazy_pattern(
    r"^ *%\S+ = atomicrmw (?:volatile )?(?:f\w+|u?m(?:ax|in)) (ptr .*), (float|double|i\d+) \S+ (\w+)(, align.*)",
    re.MULTILINE,
)


def for_embedded_device(ir: str, has_aligned_variable: bool) -> str:
    """A section ends against a guard page, so its start has only the alignment of its elements. Clang would count on 16
    bytes for any array, and on what an `aligned` clause promises.

    Setting a bit-field reads its neighbours, which --omppd-sanitize must not take for a read of unwritten data.
    """
    marker = "" if has_aligned_variable or _ASKED_FOR.search(ir) else f"@{ANY_ALIGNMENT} = weak hidden constant i8 0\n"
    ir = _ACCESS.sub(lambda line: _WIDE.sub("align 1", line[0]), _ASSUMPTION.sub("", ir))
    if "@_ZTW" in ir:
        ir = _THREAD_WRAPPER.sub(lambda wrapper: wrapper[0] if wrapper.string.count(wrapper[1]) > 1 else "", ir)
    if " sanitize_thread " in ir:
        ir = _BIT_FIELD_UPDATE.sub(r"\1, !nosanitize !{}", ir)
        ir = _UNREPORTED_UPDATE.sub(_with_load, ir)
    return f"{ir}\n{marker}"


def _with_load(update: re.Match[str]) -> str:
    address, type_, order, rest = update.groups()
    integer = {"float": "i32", "double": "i64"}.get(type_, type_)
    order = order if order == "monotonic" else "seq_cst"
    return f"  %omppd.old.{update.start()} = load atomic volatile {integer}, {address} {order}{rest}\n{update[0]}"
