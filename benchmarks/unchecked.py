"""omppdcc without the compile for the host's types, the reading of facts and the comparison: the check's peer.

Its objects are only for timing.
"""

import sys

from omppd.cc import main
from omppd.driver.attempts import HOST_TYPES, Attempts

all_jobs = Attempts._jobs


def jobs_without_types(*arguments: object) -> dict[str, object]:
    return {label: job for label, job in all_jobs(*arguments).items() if label != HOST_TYPES}


Attempts._jobs = jobs_without_types
Attempts._check = lambda *_: None
main(sys.argv[1:], ["cc"])
