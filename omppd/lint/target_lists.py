"""The targets for which a unit is checked."""

import os
import re

from omppd.command import options
from omppd.command.arguments import Command
from omppd.lint.job import DEFAULT_TARGETS, Settings
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, parse_list

_PATH = re.compile(r"/|\.ya?ml$")


def anchored(targets: str) -> str:
    """With the paths of trait files absolute, since each unit is read in its own directory."""
    specs = [
        spec._replace(name=os.path.abspath(spec.name)) if _PATH.search(spec.name) else spec
        for spec in parse_list(targets)
    ]
    return ",".join(map(str, specs)) or "none"


def specs_for(command: Command, settings: Settings) -> list[Spec]:
    """Each on the embedded device, which has a target's text and layouts and needs no offload compiler."""
    listed = settings.targets or next(reversed(command.own_values("targets")), None)
    specs = parse_list(listed) if listed else _in_offload_flags(command, settings) or parse_list(DEFAULT_TARGETS)
    return [spec._replace(embedded=True) for spec in specs]


def _in_offload_flags(command: Command, settings: Settings) -> list[Spec]:
    """The triples and ISAs that the flags mention. This asks no compiler, since there may be none."""
    flags = command.words(options.OFFLOAD)
    if not flags:
        return []
    flags += [flag for flag in command.words(options.COMPILE) if flag.startswith("-march=")]
    words = re.split(r"[=,:\s]+", " ".join(flags))
    specs = []
    for name, traits in Catalog([*settings.selectors, *command.own_values("selectors")]).traits.items():
        aliases = traits.get("aliases", {})
        meant = list(dict.fromkeys(aliases.get(word, word) for word in words))
        isas = [word for word in meant if word in traits.get("isas", ())]
        is_named = not {name, *traits.get("triples", ())}.isdisjoint(meant)
        specs += [Spec(name, isa) for isa in isas or [""] * is_named]
    return specs
