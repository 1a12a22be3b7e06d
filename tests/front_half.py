"""The front half run inside the test's own process, which checks many sources for the price of their preprocessing."""

from contextlib import chdir
from unittest.mock import patch

from omppd.cli.options import session_for
from omppd.regions.source import Sources
from omppd.support.text import without_markers
from omppd.survey.sources import Survey
from omppd.targets.catalog import Catalog
from omppd.targets.target import parse_spec
from omppd.unit.front import Front

BEGIN_GPU = "#pragma omp begin declare variant match(device={kind(gpu)})"
BEGIN_HOST = "#pragma omp begin declare variant match(device={kind(host)})"
END = "#pragma omp end declare variant"


def pass_texts(project, file, *flags, targets=("nvptx:sm_80",), preprocessor=None, **variables):
    """The host's PassText, then each target's."""
    compiler = project.compiler.cxx if file.endswith(".cpp") else project.compiler.c
    with (
        chdir(project.folder),
        patch.dict("os.environ", variables),
        session_for(file, "none", compiler, (), flags) as session,
    ):
        specs = [parse_spec(f"{target}@cpu") for target in targets]
        catalog = Catalog((), specs)
        devices = [catalog.target(catalog.canonical(spec), session.toolchain.machine) for spec in specs]
        unit = session.unit(session.command.sources[-1])
        survey = Survey((), (), ())
        survey.follow_includes(unit.source, unit.preprocessor_flags)
        front = Front(unit, Sources(), preprocessor or session.toolchain, catalog.vocabulary, session.runner)
        return front.texts([session.host, *devices], survey.files)


def words(text):
    return " ".join(without_markers(text.lowered.text).split())


def seen(project, file, *flags, **options):
    """What remains of a source for the host and for each target, with each run of white space as one space."""
    return [words(text) for text in pass_texts(project, file, *flags, **options)]


def spelled(source):
    """GPU, HOST and END stand for the region pragmas, each on a line of its own."""
    pragmas = {"GPU": BEGIN_GPU, "HOST": BEGIN_HOST, "END": END}
    return "".join(pragmas.get(line.strip(), line.strip()) + "\n" for line in source.strip().split("\n"))
