"""The front half run inside the test's own process, which checks many sources for the price of their preprocessing."""

from unittest.mock import patch

from omppd.project.configuring import configured
from omppd.project.entry import Options, UnitEntry, language_of
from omppd.support.text import without_markers
from omppd.unit.passes import open_passes

BEGIN_GPU = "#pragma omp begin declare variant match(device={kind(gpu)})"
BEGIN_HOST = "#pragma omp begin declare variant match(device={kind(host)})"
END = "#pragma omp end declare variant"


def pass_texts(project, file, *flags, targets=("nvptx:sm_80",), uses_compiler=True, **variables):
    """The host's PassText, then each target's."""
    compiler = project.compiler.cxx if file.endswith(".cpp") else project.compiler.c
    listed = ",".join(f"{target}@cpu" for target in targets) or "none"
    given = Options(listed, compiler, uses_compiler, flags=("-fopenmp", *flags), exactly_as_built=True)
    entry = UnitEntry(str(project.folder), file, language_of(file))
    with patch.dict("os.environ", variables), configured(entry, given) as unit:
        passes = open_passes(unit.configuration)
        passes.raise_failure()
        return passes.texts


def words(text):
    return " ".join(without_markers(text.lowered.text).split())


def seen(project, file, *flags, **options):
    """What remains of a source for the host and for each target, with each run of white space as one space."""
    return [words(text) for text in pass_texts(project, file, *flags, **options)]


def spelled(source):
    """GPU, HOST and END stand for the region pragmas, each on a line of its own."""
    pragmas = {"GPU": BEGIN_GPU, "HOST": BEGIN_HOST, "END": END}
    return "".join(pragmas.get(line.strip(), line.strip()) + "\n" for line in source.strip().split("\n"))
