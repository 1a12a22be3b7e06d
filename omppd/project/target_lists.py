"""The targets for which a unit is read."""

import os
import re

from omppd.command import options
from omppd.command.arguments import Command
from omppd.project.entry import Options
from omppd.support.diagnostics import Allowances
from omppd.support.patterns import lazy_pattern
from omppd.targets.catalog import load_catalog
from omppd.targets.isas import has_processor, processor_of
from omppd.targets.target import Spec, parse_list

_DEFAULT_TARGETS = ("nvptx", "amdgcn")
_PATH = lazy_pattern(r"/|\.ya?ml$")


def checked_options(given: Options) -> Options:
    """Refuses once what every unit would refuse, and makes the paths hold in every unit's directory."""
    Allowances(given.allowed)
    specs = parse_list(given.targets) if given.targets is not None else []
    catalog = load_catalog(given.selectors, specs)
    for spec in specs:
        catalog.canonical(spec)
    if given.targets:
        specs = [spec._replace(name=os.path.abspath(spec.name)) if _PATH.search(spec.name) else spec for spec in specs]
        given = given._replace(targets=",".join(map(str, specs)) or "none")
    if given.compiler and "/" in given.compiler:
        given = given._replace(compiler=os.path.abspath(given.compiler))
    return given._replace(selectors=tuple(map(os.path.abspath, given.selectors)))


def trait_folders(command: Command, given: Options) -> list[str]:
    return [*given.selectors, *command.own_values("selectors")]


def given_specs(command: Command, given: Options) -> list[Spec] | None:
    listed = given.targets or next(reversed(command.own_values("targets")), None)
    return parse_list(listed) if listed else _in_offload_flags(command, given) or None


def specs_for(command: Command, given: Options) -> list[Spec]:
    """They are put on the embedded device, which has a target's text and layouts and needs no offload compiler."""
    specs = given_specs(command, given)
    if specs is None:
        # The compiler's own default may be an ISA that no GPU has had for years.
        traits = load_catalog(trait_folders(command, given)).traits
        specs = [Spec(name, traits[name].get("default_isa", "")) for name in _DEFAULT_TARGETS]
    if not given.exactly_as_built:
        return [spec._replace(embedded=True) for spec in specs]
    # A target that no compiler has a name for can only ever be built for the embedded device.
    catalog = load_catalog(trait_folders(command, given), specs)
    return [
        spec if catalog.traits[spec.name].get("triples") else spec._replace(embedded=True)
        for spec in map(catalog.canonical, specs)
    ]


def _in_offload_flags(command: Command, given: Options) -> list[Spec]:
    """The triples and ISAs that the flags mention. This asks no compiler, since there may be none."""
    flags = command.words(options.OFFLOAD)
    if not flags:
        return []
    flags += [flag for flag in command.words(options.COMPILE) if flag.startswith("-march=")]
    words = re.split(r"[=,\s]+", " ".join(flags))
    specs = []
    for name, traits in load_catalog(trait_folders(command, given)).traits.items():
        aliases = traits.get("aliases", {})
        meant = list(dict.fromkeys(aliases.get(word, word) for word in words))
        isas = [word for word in meant if "isas" in traits and has_processor(traits, processor_of(word))]
        if isas:
            specs += [Spec(name, isa) for isa in isas]
        elif not {name, *traits.get("triples", ())}.isdisjoint(meant):
            specs.append(Spec(name))
    return specs
