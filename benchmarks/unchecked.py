"""omppdcc without the compile for the host's types, the reading of facts and the comparison: the check's peer.

Its objects are only for timing.
"""

import sys

from omppd.build.plan import HOST_TYPES, Plan, Planner
from omppd.build.recipe import Recipe
from omppd.cc import main

whole_plan = Planner.plan


def plan_without_types(planner: Planner, recipe: Recipe) -> Plan:
    """A round with no compile for the host's types has nothing to compare."""
    plan = whole_plan(planner, recipe)
    return plan._replace(requests={label: request for label, request in plan.requests.items() if label != HOST_TYPES})


Planner.plan = plan_without_types
main(sys.argv[1:], ["cc"])
