"""The ISAs of one trait file: those that it lists, those that fit its pattern, and their features.

gfx90a:xnack+    the processor gfx90a, with the feature xnack+
"""

import re
from collections.abc import Collection

from omppd.support.diagnostics import nearest
from omppd.support.errors import Refusal
from omppd.targets.trait_file import Traits


def processor_of(isa: str) -> str:
    return isa.partition(":")[0]


def features_of(isa: str) -> list[str]:
    return isa.split(":")[1:]


def _fit(traits: Traits, processor: str) -> re.Match[str] | None:
    pattern = traits.get("any_isa", {}).get("pattern")
    return re.fullmatch(pattern, processor) if pattern else None


def with_features(traits: Traits, processor: str, names: Collection[str]) -> str:
    """`gfx90a:xnack+`, if a selector's `names` have the `isa` that this feature gives."""
    features = traits.get("features", {})
    wanted = [feature for feature in sorted(features) if set(features[feature].get("isa", ())).intersection(names)]
    return ":".join([processor, *wanted])


def has_processor(traits: Traits, processor: str) -> bool:
    return processor in traits.get("isas", ()) or _fit(traits, processor) is not None


def canonical_isa(traits: Traits, isa: str, target_name: str) -> str:
    """With its alias replaced, and its features in order. Empty for a trait file that describes one processor."""
    if not isa:
        return ""
    processor = traits.get("aliases", {}).get(processor_of(isa), processor_of(isa))
    listed = list(traits.get("isas") or traits.get("isa", ()))
    if processor not in listed and not has_processor(traits, processor):
        text = f"target '{target_name}' has no ISA '{processor}'{nearest(processor, listed)}"
        raise Refusal(text, f"its trait file lists {', '.join(listed) or 'none'}")
    features, known = sorted(features_of(isa)), traits.get("features", {})
    for feature in features:
        if feature not in known:
            text = f"target '{target_name}' has no feature '{feature}'{nearest(feature, known)}"
            raise Refusal(text, f"its trait file lists {', '.join(known) or 'none'}")
    if len({feature.rstrip("+-") for feature in features}) < len(features):
        raise Refusal(f"'{isa}' gives one feature twice")
    return ":".join([processor, *features]) if has_processor(traits, processor) else ""


def isa_parts(traits: Traits, isa: str) -> list[Traits]:
    """The parts of the trait file that apply to a canonical ISA, the most general first."""
    processor = processor_of(isa)
    parts: list[Traits] = []
    if fit := _fit(traits, processor):
        values = {str(number): group.replace("-", "_") for number, group in enumerate([fit[0], *fit.groups("")])}
        values["isa"] = isa

        def filled(text: str) -> str:
            return re.sub(r"\$\{(\w+)\}", lambda place: values.get(place[1], place[0]), text)

        defines = traits["any_isa"].get("defines", {})
        parts.append({"defines": {filled(name): filled(value) for name, value in defines.items()}})
    parts.append(traits.get("isas", {}).get(processor, {}))
    return parts + [traits["features"][feature] for feature in features_of(isa)]
