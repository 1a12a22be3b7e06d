"""Whether a unit that was compiled natively maps something as its compiler should not: a member, a constant, a
template's variable, or a variable that OpenACC declares.

build/remedies repairs those. Most units are cleared by a look at their files or at their code.
"""

from typing import TYPE_CHECKING

from omppd.compile.job import Job
from omppd.process.reruns import Rerun
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_bytes, read_text
from omppd.survey.sources import Survey
from omppd.toolchains.interface import UniformPasses

if TYPE_CHECKING:
    from omppd.syntax.unit import Parsed

# A member's section, a macro that can make one, or a member that is mapped through a pointer or an element.
_SECTION = lazy_pattern(
    rb"(?:\.|->)\s*\w+\s*(?:\[[^]\n]*\]\s*)*\[[^]\n]*:|#\s*define(?:\\\n|.)*\[[^]\n]*:|map\s*\((?:\\\n|.)*(?:->|\]\s*\.)"
)
# In a member function, a member needs no `this->`. A kernel there maps the whole object.
_DATA_DIRECTIVE = lazy_pattern(rb"target\s+(?:enter\s+)?data")
# The symbol of a kernel in a function that may be a member or a lambda.
_IN_MEMBER = lazy_pattern(rb"\0_Z[NZ][\w$]+\._omp_fn")
_CLONED = lazy_pattern(rb"\._omp_fn\.\d+\.resolver")
_INLINE_STATIC = lazy_pattern(rb"(?:inline\s+static|static\s+inline)\b[^(;]*[=;{]")
_DECLARED_BY_NAME = lazy_pattern(rb"declare\s+target\s*(?:\(|to|enter|link)")
_ACC_DECLARE = lazy_pattern(rb"\bdeclare\b")


def has_doubtful_section(job: Job, survey: Survey) -> bool:
    unit = job.unit
    if not job.build.forgets_pointer_members or not job.session.targets or "omp" not in unit.models:
        return False
    texts = _users_files(job, survey)
    patterns = (_SECTION, _DATA_DIRECTIVE) if unit.cxx else (_SECTION,)
    if not any(b"map" in text for text in texts) or not any(each.search(text) for each in patterns for text in texts):
        return False
    if job.piped is not None:
        return True

    from omppd.build.remedies.member_maps import may_need_repair

    return may_need_repair(_host_text(job))


def has_doubtful_reduction(job: Job, survey: Survey) -> bool:
    """Of a unit whose object holds device code."""
    if not job.unit.cxx or not job.build.copies_reduced_members or not job.session.targets:
        return False
    if not _IN_MEMBER.search(read_bytes(job.outputs.main)):
        return False
    if not any(b"reduction" in text for text in _users_files(job, survey)):
        return False
    from omppd.build.remedies.member_reductions import may_reduce_member

    is_doubtful = job.piped is not None or may_reduce_member(_host_text(job))
    if is_doubtful:
        job.log_rerun(Rerun.MEMBER_REDUCED)
    return is_doubtful


def has_cloned_kernel(job: Job) -> bool:
    """Of a unit whose object holds device code. It may be another region that has been cloned."""
    is_doubtful = bool(job.session.targets) and _CLONED.search(read_bytes(job.outputs.main)) is not None
    if is_doubtful:
        job.log_rerun(Rerun.KERNEL_CLONED)
    return is_doubtful


def has_doubtful_update(job: Job, survey: Survey) -> bool:
    if "acc" not in job.unit.models or not job.session.targets:
        return False
    if not any(map(_ACC_DECLARE.search, _users_files(job, survey))):
        return False
    if job.piped is not None:
        return True

    from omppd.build.remedies.whole_updates import with_whole_updates

    text = _host_text(job)
    return with_whole_updates(text) is not text


def has_doubtful_assertion(job: Job, survey: Survey) -> bool:
    if "acc" not in job.unit.models or not job.session.targets:
        return False
    if not any(b"assert" in text for text in _users_files(job, survey)):
        return False
    from omppd.build.remedies.assertions import with_safe_assertions

    return job.piped is not None or with_safe_assertions(text := _host_text(job)) is not text


def has_doubtful_member(job: Job, survey: Survey) -> bool:
    if not job.unit.cxx or not job.session.targets or not survey.may_declare_for_devices:
        return False
    texts = _users_files(job, survey)
    if not all(any(map(pattern.search, texts)) for pattern in (_INLINE_STATIC, _DECLARED_BY_NAME)):
        return False
    from omppd.build.remedies.inline_members import unlisted_members

    return job.piped is not None or bool(unlisted_members(_host_text(job)))


def _users_files(job: Job, survey: Survey) -> list[bytes]:
    standard = tuple(job.session.toolchain.standard_folders(job.unit.cxx))
    return [job.piped or b"", *(read_bytes(path) for path in survey.files if not path.startswith(standard))]


def has_doubtful_constant(job: Job, passes: UniformPasses) -> bool:
    if not passes.may_map_constant or not job.session.targets:
        return False
    from omppd.kernels.constants.clauses import may_copy_constant_back

    is_doubtful = job.piped is not None or may_copy_constant_back(_host_text(job))
    if is_doubtful:
        job.log_rerun(Rerun.CONSTANT_MAPPED)
    return is_doubtful


def has_doubtful_initializer(job: Job, passes: UniformPasses) -> bool:
    if not passes.may_compute_constant or not job.session.targets:
        return False
    from omppd.kernels.initializers import function_may_read_computed_constant

    is_doubtful = job.piped is not None or function_may_read_computed_constant(_host_text(job))
    if is_doubtful:
        job.log_rerun(Rerun.START_UP_INITIALIZER)
    return is_doubtful


def has_doubtful_template(job: Job, passes: UniformPasses, survey: Survey) -> bool:
    if not passes.may_lack_template or not job.session.targets or not survey.may_declare_for_devices:
        return False
    from omppd.build.remedies.variable_templates import changeable_templates

    is_doubtful = job.piped is not None or bool(changeable_templates(_host_text(job)))
    if is_doubtful:
        job.log_rerun(Rerun.VARIABLE_TEMPLATE)
    return is_doubtful


def _host_text(job: Job) -> "Parsed":
    from omppd.syntax.tokens import Dialect
    from omppd.syntax.unit import Parsed

    unit, toolchain = job.unit, job.session.toolchain
    text = read_text(unit.source) if unit.preprocessed else toolchain.preprocess(unit, job.session.host, str).stdout
    return Parsed(text, Dialect(unit.cxx, unit.models, toolchain.standard_folders(unit.cxx), toolchain.own_folders()))
