"""The repair for a compiler that gives a kernel a private copy of a data member that the kernel reduces, and so loses
the result. A reference of the member's name is mapped as it should be:

    #pragma omp target teams loop reduction(+: energy)      gets      __typeof__(this->energy) &energy = this->energy;
"""

from omppd.build.questions import Examiner
from omppd.build.remedies.member_paths import OWN_MEMBER, Fact, seems_member_of_this, true_facts
from omppd.kernels.sites import Site, base_variable, find_sites, list_items
from omppd.support.text import Edit
from omppd.syntax.unit import Parsed


def may_reduce_member(unit: Parsed) -> bool:
    return bool(_doubts(unit))


def with_members_reduced(unit: Parsed, examine: Examiner) -> Parsed:
    if not (doubts := _doubts(unit)):
        return unit
    edits: list[Edit] = []
    for site, facts in true_facts(unit, examine, doubts).items():
        if references := "".join(f"__typeof__(this->{name}) &{name} = this->{name}; " for _, name in sorted(facts)):
            edits += [unit.tokens.quietly_before(site.token, f"{{ {references}"), unit.tokens.behind(site.last, "}")]
    return unit.edited(edits)


def _doubts(unit: Parsed) -> dict[Site, list[Fact]]:
    doubts = {}
    for site in find_sites(unit) if unit.tokens.cxx else ():
        directive = site.directive
        if directive.model == "omp" and directive.is_kernel:
            lists = directive.arguments("reduction")
            names = dict.fromkeys(base_variable(item) for each in lists for item in list_items(each)[1])
            if members := [name for name in names if name.isidentifier() and seems_member_of_this(unit, site, name)]:
                doubts[site] = [(OWN_MEMBER, name) for name in members]
    return doubts
