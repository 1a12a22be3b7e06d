"""The table of options, and response files."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from omppd.command import options
from omppd.command.arguments import Command
from omppd.command.response_files import split_words


def test_the_table_is_consistent():
    assert set(options.ALIASES.values()) - set(options.ROLES) == {"-fopenmp"}
    for option in options.TAKES_NEXT_WORD:
        command = Command([option, "value.c", "a.c"])
        assert [source.value for source in command.sources] == ["a.c"], option


def test_values_are_opaque_and_the_earliest_stop_wins():
    assert Command(["-Xlinker", "-E", "-Wl,-S", "a.c"]).stage == "link"
    assert Command(["-c", "-E", "-S", "a.c"]).stage == "text"
    assert Command(["-fopenmp-simd", "-fopenmp", "-fno-openmp", "-fopenacc"]).models == ("acc",)
    assert [source.language for source in Command(["a.C", "-xc", "b.C", "-x", "none", "libx.so.1"]).sources] == [
        "c++",
        "c",
    ]


def test_response_files_are_split_as_gcc_splits_them(gcc):
    text = "-DA='x\\'y' \"-DB=a b\"\r\n-DC=\\\\ -DD=#'\"'\t-DE=\"\"x\x0b-DF=a\x1cb -DG=ü\xa0\n"
    gcc.write("flags.rsp", text.encode())
    shown = gcc.run("gcc", "-###", "@flags.rsp", "-E", "-xc", "/dev/null").stderr
    options_seen = re.search(r"^COLLECT_GCC_OPTIONS=(.*)", shown, re.MULTILINE)[1]
    values = [value.replace("'\\''", "'") for value in re.findall(r"'-D' '((?:[^']|'\\'')*)'(?= )", options_seen)]
    assert split_words(text) == [f"-D{value}" for value in values]
    assert split_words("-DF=a\x1cb") == ["-DF=a\x1cb"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(" \t\n'\"\\#@aü", min_size=1)))
def test_any_words_survive_a_response_file(words):
    assert split_words(" ".join("".join(f"\\{character}" for character in word) for word in words)) == words


def _listed_options(project):
    """Those that the compiler offers to a shell, but for questions and families that never take the next word."""
    if project.compiler.family == "clang":
        listing = project.run(project.compiler.c, "--autocomplete=-").stdout
        names = {line.partition("\t")[0] for line in listing.splitlines() if line.startswith("-")}
    else:
        names = set(project.run("gcc", "--completion=-").stdout.splitlines())
        # Every -fNAME has the spelling --NAME too.
        names -= {f"--{name[2:]}" for name in names if name.startswith("-f")}
        names = {name for name in names if not name.startswith(("-f", "-m", "--machine", "--warn-"))}
        names |= set(re.findall(r"^  (-[fm][\w-]+) ", project.run("gcc", "--help=separate").stdout, re.MULTILINE))
    # The driver acts on these at once, and opens the files that the last three name.
    at_once = (*options.QUERIES, *options.QUERY_FAMILIES, "-W", "--autocomplete", "--config", "-specs", "--specs")
    return sorted(name for name in names if re.fullmatch(r"-[\w+-]*[\w+]", name) and not name.startswith(at_once))


def test_the_table_knows_which_of_the_compilers_options_take_the_next_word(project):
    names = _listed_options(project)
    # The compiler complains of each word behind an option that the option did not take.
    stray = "-stray" if project.compiler.family == "gcc" else "stray"
    words = [word for number, name in enumerate(names) for word in (name, f"{stray}{number}")]
    said = project.run(project.compiler.c, "-###", *words, status=None).stderr
    left = set(re.findall(r"(?:no such file or directory:|unrecognized command-line option) '-?stray(\d+)'", said))
    taking = {name for number, name in enumerate(names) if str(number) not in left}
    assert {"-o", "-include", "-F"} <= taking and len(taking) < len(names) / 4
    by_omppd = {name for name in names if not Command([name, "word"]).words(options.INPUT)}
    assert taking - by_omppd == set()
    # One table serves both compilers, so it may hold what only the other one reads so.
    assert by_omppd - taking <= {"--dumpdir", "--entry", "-J", "-Hd", "-R", "-fintrinsic-modules-path"}
