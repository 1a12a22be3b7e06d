"""Each region's verdict for each target, with the reason."""

from collections import Counter
from collections.abc import Sequence

from omppd.explain.model import ELIDED, KEPT, UNREACHED, RegionRow, Verdict, place
from omppd.openmp.matching import Context
from omppd.openmp.model import DEVICE_TRAITS, Trait
from omppd.regions.elide import Region
from omppd.unit.causes import encloses
from omppd.unit.passes import PassText

_TARGET_TRAITS = (*DEVICE_TRAITS, "vendor")


def explain_regions(passes: Sequence[PassText]) -> list[RegionRow]:
    """In the order of the source, as far as the passes show it."""
    order: list[object] = []
    found: dict[object, dict[str, Region]] = {}
    for text in passes:
        turns: Counter[object] = Counter()
        position = 0
        for region in text.elided.regions:
            # A header that is included twice has its regions twice.
            turns[region.begin] += 1
            key = (region.begin, region.selector, turns[region.begin])
            if key not in found:
                order.insert(position, key)
            position = order.index(key) + 1
            found.setdefault(key, {})[text.label] = region
    return [_region(found[key], passes) for key in order]


def _region(by_target: dict[str, Region], passes: Sequence[PassText]) -> RegionRow:
    first = next(iter(by_target.values()))
    headers = tuple(dict.fromkeys(header for region in by_target.values() for header in region.headers))
    verdicts = {
        text.label: _verdict(by_target[text.label], text.setting.of_pass.context)
        if text.label in by_target
        else _unreached(first, text)
        for text in passes
    }
    return RegionRow(first.begin, first.end, str(first.selector), headers, verdicts)


def _unreached(region: Region, text: PassText) -> Verdict:
    for outer in text.elided.regions:
        if not outer.kept and encloses(outer, region.begin):
            return Verdict(UNREACHED, f"it lies in the elided region at {place(outer.begin)}")
    is_read = region.begin.file in text.elided.files
    return Verdict(UNREACHED, "the preprocessor does not get to it" if is_read else "its file is not included")


def _verdict(region: Region, context: Context) -> Verdict:
    selector = region.selector
    judged = [trait for trait in selector.in_set("device", "implementation") if trait.name != "extension"]
    facts = [fact for trait in judged if trait.name in _TARGET_TRAITS for fact in _facts(trait, context)]
    # The facts that hold keep a region and the others elide it. Under match_none it is the other way round.
    deciding = region.kept != (selector.match_mode == "match_none")
    reasons = [fact for holds, fact in facts if holds == deciding]
    others = [str(trait) for trait in judged if trait.name not in _TARGET_TRAITS]
    if others and (region.kept or not reasons):
        reasons.append(f"{', '.join(others)} {'holds' if deciding else 'does not hold'} here")
    if selector.match_mode != "match_all":
        reasons.append(f"under {selector.match_mode}")
    fallback = "only device and implementation traits can elide a region" if region.kept else "an extension is unknown"
    return Verdict(KEPT if region.kept else ELIDED, "; ".join(reasons) or fallback)


def _facts(trait: Trait, context: Context) -> list[tuple[bool, str]]:
    target = context.target
    own = {"kind": target.kinds, "arch": target.archs[:1], "isa": target.isas[:1]}
    has = " and ".join(own.get(trait.name, (context.compiler_vendor, *target.vendors)))
    return [
        (True, f"its {trait.name} is {name}")
        if context.has(trait.name, name)
        else (False, f"its {trait.name} is {has}, not {name}" if has else f"it lacks the {trait.name} {name}")
        for name in trait.properties
    ]
