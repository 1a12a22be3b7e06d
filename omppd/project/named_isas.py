"""With no targets given, a unit is read for every ISA that its selectors name too."""

from collections.abc import Iterable, Iterator

from omppd.project.configuring import Configured, named_as_gpus
from omppd.support.errors import ToolFailed, write_to
from omppd.targets.catalog import Catalog
from omppd.targets.isas import has_processor, with_features
from omppd.targets.target import Spec, Target
from omppd.unit.passes import Passes, open_passes


def open_for_reading(unit: Configured) -> tuple[Configured, Passes]:
    """A region for one ISA may hold selectors that name others, so it goes on until none is new."""
    defaults, passes = unit.configuration.devices, open_passes(unit.configuration, for_reading=True)
    while unit.has_default_targets and (further := named_as_gpus(list(_further_targets(passes)))):
        devices = [*passes.configuration.devices, *further]
        passes = open_passes(unit.configuration._replace(devices=devices), for_reading=True)
    # Nobody asked for such an ISA, so this machine need not have the headers of its toolchain.
    devices = []
    for device in passes.configuration.devices:
        if device not in defaults and (complaint := _missing_header(passes, device)):
            write_to(2, f"omppd: note: {unit.configuration.unit.source} is not read for {device.label}: {complaint}\n")
        else:
            devices.append(device)
    configuration = unit.configuration._replace(devices=devices)
    labels = {target.label for target in configuration.targets}
    failures = {label: failure for label, failure in passes.failures.items() if label in labels}
    return unit._replace(configuration=configuration), passes._replace(configuration=configuration, failures=failures)


def _missing_header(passes: Passes, target: Target) -> str:
    """The compiler's line about it, if that is why the pass failed."""
    failure = passes.failures.get(target.label)
    lines = failure.text.splitlines() if isinstance(failure, ToolFailed) else []
    return next(
        (line.rpartition("error: ")[2] for line in lines if "No such file" in line or "file not found" in line), ""
    )


def _named_isas(passes: Passes) -> Iterable[tuple[str, ...]]:
    """Each list of them that a selector has."""
    selectors = [region.selector for text in passes.texts for region in text.elided.regions]
    selectors += [selector for text in passes.texts for selector in text.setting.of_pass.reader.selectors]
    return dict.fromkeys(trait.properties for selector in selectors for trait in selector if trait.name == "isa")


def further_host_flags(unit: Configured, passes: Passes) -> Iterator[tuple[str, ...]]:
    """The flags that turn on the host's ISAs that selectors name and the unit leaves off: each list, then all."""
    configuration = unit.configuration
    compiler, macros = configuration.preprocessor, dict(configuration.targets[0].isa_macros)
    named = [isas for isas in _named_isas(passes) if macros.keys() >= set(isas)]
    is_chosen = any(flag.startswith("-march=") for flag in configuration.unit.flags)
    if not named or is_chosen or not unit.has_default_targets or compiler.machine != "x86_64":
        return
    present, found = compiler.predefined(configuration.unit, ""), []
    for isas in named:
        wanted = {macros[isa] for isa in isas}
        if not wanted <= present and wanted <= compiler.predefined(configuration.unit, ",".join(isas)):
            found.append(isas)
    # A processor has several at once, and the flag for one need not imply another: -mavx512f leaves off fma.
    together = tuple(dict.fromkeys(isa for isas in found for isa in isas))
    if together and not any(
        {macros[isa] for isa in together} <= compiler.predefined(configuration.unit, ",".join(isas)) for isas in found
    ):
        found.append(together)
    yield from (tuple(f"-m{isa}" for isa in isas) for isas in found)


def _further_targets(passes: Passes) -> Iterator[Target]:
    configuration = passes.configuration
    catalog, machine = configuration.catalog, configuration.preprocessor.machine
    known, gpus = list(configuration.devices), dict.fromkeys(device.name for device in configuration.devices)
    for isas in _named_isas(passes):
        if not any(set(isas) <= set(target.isas) for target in known):
            candidates = (catalog.target(spec, machine) for spec in _candidates(catalog, isas, gpus))
            if found := next((target for target in candidates if set(isas) <= set(target.isas)), None):
                known.append(found)
                yield found


def _candidates(catalog: Catalog, isas: tuple[str, ...], gpus: Iterable[str]) -> Iterator[Spec]:
    """A name may be a processor's, or that of instructions which several processors have."""
    for name in gpus:
        traits = catalog.traits[name]
        processors = [*(isa for isa in isas if has_processor(traits, isa)), *traits.get("isas", ())]
        yield from (Spec(name, with_features(traits, each, isas), embedded=True) for each in processors)
