from collections.abc import Iterator

from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.openmp.matching import Context, keeps_region
from omppd.openmp.model import Selector
from omppd.openmp.names import unknown_names
from omppd.support.diagnostics import Diagnostic, Note
from omppd.targets.catalog import Catalog
from omppd.targets.isas import with_features
from omppd.targets.target import HOST, Spec
from omppd.unit.passes import Passes

_COMPILER_VENDORS = ("gnu", "llvm")


def check(passes: Passes) -> Iterator[Finding]:
    catalog = passes.configuration.catalog
    regions = [region for text in passes.texts for region in text.elided.regions]
    suspects = {region.selector for region in regions} - {region.selector for region in regions if region.kept}
    # A selector with an unknown name draws unknown-trait instead.
    hopeless = {
        selector
        for selector in suspects
        if not unknown_names(selector, catalog.vocabulary) and not _can_match(selector, catalog)
    }
    for text in passes.texts:
        for region in text.elided.regions:
            if region.selector in hopeless:
                note = Note(f"with the regions around it, it asks for match({region.selector}), all at once")
                yield found_in(
                    text, Diagnostic(RULE.name, "no known target keeps this region", region.begin, (note,), "warning")
                )


def _can_match(selector: Selector, catalog: Catalog) -> bool:
    # A unit's `requires` directives and a processor's flags can be whatever the selector wants.
    judged = Selector(
        trait for trait in selector if trait.set != "implementation" or trait.name in ("vendor", "extension")
    )
    if len(judged) < len(selector) and selector.match_mode != "match_all":
        return True
    has_every_isa = selector.match_mode != "match_none"
    isas = [name for trait in judged if trait.name == "isa" for name in trait.properties]
    for name, traits in catalog.traits.items():
        is_processor = name == HOST or catalog.target(Spec(name), "").embedded
        machines = _machines(selector, catalog) if is_processor else {""}
        for machine in machines:
            for isa in traits.get("isas") or [""]:
                target = catalog.target(Spec(name, with_features(traits, isa, isas)), machine)
                contexts = (Context(target, vendor, lambda _: has_every_isa) for vendor in _COMPILER_VENDORS)
                if any(keeps_region(judged, context) for context in contexts):
                    return True
    return False


def _machines(selector: Selector, catalog: Catalog) -> set[str]:
    """The processors to try for the host: the known ones, and any `arch` of the selector that no device has."""
    of_devices = {arch for name, traits in catalog.traits.items() if name != HOST for arch in traits.get("arch", ())}
    named = {name for trait in selector if trait.name == "arch" for name in trait.properties}
    return {*catalog.traits[HOST].get("machines", ()), *(named - of_devices)}


RULE = Rule(
    name="never-matches",
    severity="warning",
    in_a_build="not checked",
    finds="A region that no known target can keep.",
    why="""
        Its code is never compiled. Nested regions must all hold at once, and so must the properties of a list:
        `arch(nvptx, amdgcn)` means both. Every target of every trait file counts, whether it is on the list or not.
    """,
    example="""
        #pragma omp begin declare variant match(device={arch(nvptx)})
        #pragma omp begin declare variant match(device={arch(amdgcn)})
        #define WAVE 64
        #pragma omp end declare variant
        #pragma omp end declare variant
    """,
    remedy="""
        Move the region out of the one around it. For either of two properties, add
        `implementation={extension(match_any)}`. For a device that omppd does not know, write a trait file.
    """,
    check=check,
)
