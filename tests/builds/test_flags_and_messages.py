"""Flags and omppd's own messages stay data until the last step."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from omppd.command import options, properties
from omppd.command.arguments import Command, Flags
from project import NVPTX, per_target

PROPERTIES = [value for value in vars(properties).values() if isinstance(value, properties.Property)]
WORDS = [*options.ROLES, "-g3", "-gcc-toolchain=x", "-fno-lto", "-Xarch_host", "-mavx", "-Wall", "-v", "x", ""]


def test_a_value_goes_with_its_option():
    flags = Flags().plus("-Xclang", "-gcodeview", "-mllvm", "-misched", "-mavx", "-g3", "-aux-info", "-O2", "-O1")
    kept = flags.without(properties.HOST_ONLY, properties.MACHINE, properties.SIDE_OUTPUT)
    assert list(kept) == ["-Xclang", "-gcodeview", "-mllvm", "-misched", "-O1"]


def test_prefixes_negations_and_exceptions():
    flags = Flags().plus("-fno-lto", "-flto=4", "-fprofile-use=a", "-fprofile-prefix-map=a=b", "-pg", "-pthread")
    assert list(flags.without(properties.HOST_ONLY)) == ["-fprofile-prefix-map=a=b", "-pthread"]


@settings(deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(WORDS), max_size=8), st.sampled_from(PROPERTIES))
def test_a_property_divides_any_command_line(words, wanted):
    flags = Flags(Command(words).arguments)
    assert list(flags) == words
    assert sorted([*flags.only(wanted), *flags.without(wanted)]) == sorted(words)


def test_a_flag_for_clangs_front_end_reaches_every_pass(clang):
    clang.write("a.c", '#include "both.h"\n', per_target("#define N 2", "#define N 1"), "int main(void) { BOTH(N); }\n")
    assert clang.result(NVPTX, "-Xclang", "-gno-column-info", "a.c") == "1 2"


def write_mismatch(project, name):
    kernel = "int run(struct cell s) {\n#pragma omp target map(s)\n  s.n++;\n  return s.n;\n}\n"
    return project.write(name, per_target("struct cell { short n; };", "struct cell { int n; };"), kernel)


def test_a_finding_in_json_keeps_its_notes_and_its_file(gcc):
    name = write_mismatch(gcc, "a:1:2: error: b.c")
    (finding,) = json.loads(gcc.refusal(NVPTX, "-fdiagnostics-format=json", "-c", name))
    assert (finding["kind"], finding["option"]) == ("error", "layout-mismatch")
    assert finding["locations"][0]["caret"]["file"] == name
    assert "short" in json.dumps(finding["children"])


def test_a_finding_in_sarif_is_one_result(clang):
    flags = ["-fdiagnostics-format=sarif", "-Wno-sarif-format-unstable"]
    log, _ = json.JSONDecoder().raw_decode(clang.refusal(NVPTX, *flags, "-c", write_mismatch(clang, "a b.c")))
    (result,) = [result for run in log["runs"] for result in run["results"]]
    assert result["ruleId"] == "layout-mismatch"
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b.c"


def test_a_refusal_with_no_rule_is_in_the_document_too(gcc):
    arguments = ["--omppd-targets=nvptz", "-fdiagnostics-format=json", "-c", gcc.write("a.c", "int a;\n")]
    (refusal,) = json.loads(gcc.refusal(*arguments))
    assert "unknown target 'nvptz'" in refusal["message"]
    assert (refusal["locations"], len(refusal["children"])) == ([], 1)
