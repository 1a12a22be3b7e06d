"""Whether a unit that was compiled natively has a `map` clause that its compiler gets wrong.

build/remedies/member_maps.py repairs those. Most units are cleared by a look at their files.
"""

from omppd.compile.job import Job
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_bytes, read_text
from omppd.survey.sources import Survey

# A member's section, a macro that can make one, or a member that is mapped through a pointer.
_SECTION = lazy_pattern(rb"(?:\.|->)\s*\w+\s*\[[^]\n]*:|#\s*define(?:\\\n|.)*\[[^]\n]*:|map\s*\((?:\\\n|.)*->")
# In a member function, a member needs no `this->`. A kernel there maps the whole object.
_DATA_DIRECTIVE = lazy_pattern(rb"target\s+(?:enter\s+)?data")


def has_doubtful_section(job: Job, survey: Survey) -> bool:
    unit, toolchain = job.unit, job.session.toolchain
    if not job.build.forgets_pointer_members or not job.session.targets or "omp" not in unit.models:
        return False
    standard = tuple(toolchain.standard_folders(unit.cxx))
    texts = [job.piped or b"", *(read_bytes(path) for path in survey.files if not path.startswith(standard))]
    patterns = (_SECTION, _DATA_DIRECTIVE) if unit.cxx else (_SECTION,)
    if not any(b"map" in text for text in texts) or not any(each.search(text) for each in patterns for text in texts):
        return False
    if job.piped is not None:
        return True

    from omppd.build.remedies.member_maps import may_need_repair
    from omppd.syntax.tokens import Dialect
    from omppd.syntax.unit import Parsed

    text = read_text(unit.source) if unit.preprocessed else toolchain.preprocess(unit, job.session.host, str).stdout
    return may_need_repair(Parsed(text, Dialect(unit.cxx, unit.models, standard, toolchain.own_folders())))
