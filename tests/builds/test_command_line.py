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
