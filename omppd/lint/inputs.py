"""From the paths on the command line to the units that they stand for."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omppd.lint.job import HEADER, Job, language_of
from omppd.lint.report import Failure
from omppd.support.errors import Refusal
from omppd.support.text import is_inside

_BINARY = re.compile(r".*\.(?:o|a|so[.\d]*)")


class Inputs(NamedTuple):
    sources: list[Job]
    headers: list[Job]  # checked on their own if no source reads them
    binaries: list[str]
    failures: list[Failure]


def gather(paths: Sequence[str], databases: Sequence[str]) -> Inputs:
    """With a database, paths choose among its units, and a file that it lacks gets the flags of the nearest."""
    databases = [*databases, *(path for path in paths if path.endswith(".json"))]
    paths = [path for path in paths if not path.endswith(".json")]
    inputs, listed = Inputs([], [], [], []), []
    for database in databases:
        from omppd.lint.database import read_database

        jobs, failures = read_database(database)
        listed += jobs
        inputs.failures.extend(failures)
    if databases and not paths:
        inputs.sources.extend(listed)
    by_path: dict[str, list[Job]] = {}
    for job in listed:
        by_path.setdefault(job.path, []).append(job)
    for path in paths or ([] if databases else ["."]):
        _add(inputs, path, by_path)
    if not any(inputs):
        raise Refusal(f"there is no C or C++ file in {', '.join([*paths, *databases] or ['this folder'])}")
    return inputs._replace(sources=list(dict.fromkeys(inputs.sources)), headers=list(dict.fromkeys(inputs.headers)))


def _add(inputs: Inputs, path: str, listed: dict[str, list[Job]]) -> None:
    real = os.path.realpath(path)
    if real in listed:
        inputs.sources.extend(listed[real])
    elif os.path.isdir(path) and listed:
        inputs.sources.extend(job for file, jobs in listed.items() if is_inside(file, [real]) for job in jobs)
    elif os.path.isdir(path):
        for file in _files_under(path, inputs.failures):
            _add(inputs, file, listed)
    elif not os.path.isfile(path):
        problem = "is not a regular file" if os.path.exists(path) else "does not exist"
        inputs.failures.append(Failure(path, f"omppd: error: {path} {problem}\n"))
    elif _BINARY.fullmatch(path):
        inputs.binaries.append(path)
    else:
        job = Job(os.getcwd(), os.path.normpath(path) if ".." not in path else path, language_of(path))
        if listed:
            job = _like_nearest(job, listed)
        (inputs.headers if job.is_header else inputs.sources).append(job)


def _like_nearest(job: Job, listed: dict[str, list[Job]]) -> Job:
    path = job.path
    nearest = listed[max(listed, key=lambda other: len(os.path.commonpath([other, path])))][0]
    if job.language in (HEADER, nearest.language):
        return nearest._replace(source=path)
    flags = tuple(flag for flag in nearest.flags if not flag.startswith("-std="))
    return Job(nearest.directory, path, job.language, flags=flags)


def _files_under(folder: str, failures: list[Failure]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        failures.append(Failure(error.filename, f"omppd: error: {error.filename}: {error.strerror}\n"))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "CMakeFiles")
        for name in sorted(names):
            if name[0] != "." and language_of(name) in ("c", "c++", HEADER):
                yield os.path.join(parent, name)
