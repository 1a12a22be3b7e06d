"""With no targets given, a unit is read for every ISA that its selectors name too."""

from collections.abc import Iterator

from omppd.project.configuring import Configured, named_as_gpus
from omppd.targets.catalog import Catalog
from omppd.targets.isas import has_processor
from omppd.targets.target import Spec, Target
from omppd.unit.passes import Configuration, Passes, open_passes


def open_for_reading(unit: Configured) -> tuple[Configured, Passes]:
    """A region for one ISA may hold selectors that name others, so it goes on until none is new."""
    while True:
        configuration = unit.configuration
        passes = open_passes(configuration, for_reading=True)
        further = named_as_gpus(list(_further_targets(configuration, passes))) if unit.has_default_targets else []
        if not further:
            return unit, passes
        unit = unit._replace(configuration=configuration._replace(devices=[*configuration.devices, *further]))


def _further_targets(configuration: Configuration, passes: Passes) -> Iterator[Target]:
    catalog, machine = configuration.catalog, configuration.preprocessor.machine
    selectors = [region.selector for text in passes.texts for region in text.elided.regions]
    selectors += [selector for text in passes.texts for selector in text.setting.of_pass.reader.selectors]
    known = list(configuration.devices)
    for isas in dict.fromkeys(trait.properties for selector in selectors for trait in selector if trait.name == "isa"):
        if not any(set(isas) <= set(target.isas) for target in known):
            candidates = (catalog.target(spec, machine) for spec in _candidates(catalog, isas))
            if found := next((target for target in candidates if set(isas) <= set(target.isas)), None):
                known.append(found)
                yield found


def _candidates(catalog: Catalog, isas: tuple[str, ...]) -> Iterator[Spec]:
    """A name may be a processor's, or that of instructions which several processors have."""
    for name, traits in catalog.traits.items():
        processors = [*(isa for isa in isas if has_processor(traits, isa)), *traits.get("isas", ())]
        yield from (Spec(name, processor, embedded=True) for processor in processors)
