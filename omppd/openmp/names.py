"""Trait and property names: their other spellings, and those that nothing knows."""

from typing import NamedTuple

from omppd.openmp.model import EXTENSIONS, TRAITS_BY_SET, Selector
from omppd.support.diagnostics import nearest
from omppd.targets.target import Vocabulary


class SelectorWarning(NamedTuple):
    rule: str
    text: str
    name: str


def canonical_name(name: str, vocabulary: Vocabulary) -> str:
    return vocabulary.aliases.get(name, name)


def informal_name(trait: str, name: str, vocabulary: Vocabulary) -> str:
    """What is meant by `NVPTX`, `sm70`, or a maker's name for its architecture."""

    def loose(spelling: str) -> str:
        return spelling.lower().replace("_", "")

    meanings = {**(vocabulary.arch_of_vendor if trait == "arch" else {}), **vocabulary.aliases}
    meanings |= {known: known for known in sorted(vocabulary.names[trait])}
    return {loose(spelling): meaning for spelling, meaning in meanings.items()}.get(loose(name), name)


def unknown_names(selector: Selector, vocabulary: Vocabulary) -> list[SelectorWarning]:
    warnings = []
    for trait in selector:
        if trait.name not in TRAITS_BY_SET[trait.set]:
            hint = nearest(trait.name, TRAITS_BY_SET[trait.set])
            text = f"'{trait.name}' is not a {trait.set} trait, so it matches nothing{hint}"
            warnings.append(SelectorWarning("unknown-trait", text, trait.name))
            continue
        known = EXTENSIONS if trait.name == "extension" else vocabulary.names.get(trait.name, trait.properties)
        warnings += [
            SelectorWarning(
                "unknown-trait", f"unknown {trait.name} '{name}' matches nothing{nearest(name, known)}", name
            )
            for name in trait.properties
            if name not in known
        ]
    return warnings
