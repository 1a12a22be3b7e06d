"""Types that device code uses and the host's pass only declares. A compiler describes none that no code uses."""

from omppd.build.recipe import Recipe
from omppd.build.rounds import Round
from omppd.kernels.probes import TYPE_PROBE_FILE
from omppd.targets.target import HOST


def with_wanted_types(round_: Round) -> Recipe:
    """The host's code may use them in another unit, so its pass is asked to lay them out."""
    recipe, host = round_.recipe, round_.plan.units[HOST]
    cast = [type_ for check in round_.checks.values() for type_ in check.casts.unknown_to_host()]
    unknown = [*round_.unknown_types, *cast]
    words = set(host.tokens.words) if unknown else set()
    names = [
        type_.full_name if host.tokens.cxx or type_.kind == "typedef" else f"{type_.kind} {type_.name}"
        for type_ in unknown
        # Nothing outside a function can name its types.
        if type_.name.partition("<")[0] in words and "(" not in type_.full_name
    ]
    new = [name for name in names if name not in recipe.lacked_types]
    return recipe._replace(wanted_types=tuple(dict.fromkeys([*recipe.wanted_types, *new])))


def without_rejected_types(recipe: Recipe, messages: str) -> Recipe:
    wanted = recipe.wanted_types
    rejected = [name for position, name in enumerate(wanted) if TYPE_PROBE_FILE.format(position) in messages] or wanted
    return recipe._replace(
        wanted_types=tuple(name for name in wanted if name not in rejected),
        lacked_types=recipe.lacked_types.union(rejected),
    )
