"""A header to be precompiled, about which the compiler has complained, perhaps because it read every region."""

from omppd.compile.job import Job
from omppd.compile.listings import Listings
from omppd.compile.native import NativeCompile
from omppd.compile.texts import open_texts
from omppd.survey.precompiled import stand_in_for
from omppd.survey.sources import Survey


def write_stand_in(job: Job, native: NativeCompile, survey: Survey) -> bool:
    """False if the header has nothing of omppd's, so that the complaint stands."""
    texts = open_texts(job, native, survey)
    if not texts.host.is_rewritten:
        return False
    job.say(texts.host.elided.messages)
    job.deliver(job.outputs.main, stand_in_for(job.source.value, job.command.search_folders))
    Listings(job, texts).write_rules()
    return True
