"""Each rule against its folder of fixtures/lint.

A line that ends in `// finding` must draw the folder's rule, and no other line may draw any. A first line of
`// flags: …` gives a file its flags.
"""

import json
import shutil

import pytest

from omppd.lint.rules import ALL
from omppd.support.diagnostics import RULES
from project import FIXTURES, ROOT

NEED_A_COMPILER = {"layout-mismatch", "capture-mismatch", "missing-kernel", "routine-mismatch"}


def write_database(project, folders):
    """Returns the findings that the folders' files expect."""
    entries, expected = [], []
    for folder in folders:
        shutil.copytree(FIXTURES / "lint" / folder, project / folder)
        for path in sorted((project / folder).iterdir()):
            name, lines = f"{folder}/{path.name}", path.read_text().splitlines()
            expected += [f"{folder} {name}:{n}" for n, line in enumerate(lines, 1) if line.endswith("// finding")]
            flags = lines[0].split()[2:] if lines[0].startswith("// flags:") else []
            if path.suffix in (".c", ".cpp"):
                entries.append({"directory": ".", "file": name, "arguments": ["cc", "-fopenmp", *flags, name]})
    project.write("compile_commands.json", json.dumps(entries))
    return expected


def test_hits_are_found_and_near_misses_are_not(any_lint):
    folders = {*RULES, "sound"} - {"macro-leak"}
    if any_lint.project.compiler.family == "clang":
        folders.remove("routine-mismatch")  # it has no OpenACC
    expected = write_database(any_lint.project, folders)
    if "--no-compiler" in any_lint.engine:
        expected = [place for place in expected if place.split()[0] not in NEED_A_COMPILER]
        expected = [place for place in expected if "standard-header" not in place]
    assert sorted(any_lint.places("-p", ".")) == sorted(expected)


def test_macro_leaks_are_found_only_on_request(any_lint):
    expected = write_database(any_lint.project, ["macro-leak", "sound"])
    assert sorted(any_lint.places("--portable", "-p", ".")) == sorted(expected)
    assert any_lint.places("macro-leak") == []


@pytest.mark.parametrize("name", sorted(set(RULES) - {"missing-pass"}))
def test_every_rule_has_hits_and_near_misses(name):
    folder = FIXTURES / "lint" / name
    hits, misses = ([path.read_text() for path in folder.glob(f"{kind}*")] for kind in ("hit", "miss"))
    assert hits and all("// finding" in text for text in hits)
    assert misses and not any("// finding" in text for text in misses)


def test_an_object_that_lacks_a_pass(lint):
    kernel = FIXTURES / "lint" / "missing-pass" / "kernel.c"
    lint.project.cc("--omppd-targets=nvptx@cpu", "-c", kernel, "-o", "one.o")
    lint.project.cc("--omppd-targets=nvptx@cpu,amdgcn@cpu", "-c", kernel, "-o", "both.o")
    lint.project.run("ar", "rc", "libboth.a", "both.o")
    assert lint.places("--targets", "nvptx@cpu,amdgcn@cpu", "one.o", "both.o") == ["missing-pass one.o:None"]
    assert "for which one.o has no pass" in lint.run("one.o", "both.o", status=1).stdout
    assert lint.places("one.o", "libboth.a") == []
    assert lint.places("--allow", "missing-pass:amdgcn", "one.o", "both.o") == []


def test_each_example_draws_its_rule(lint):
    examples = [rule for rule in ALL if rule.example_language == "c"]
    files = [lint.project.write(f"{rule.name}.c", rule.example_text) for rule in examples]
    found = lint.report("--portable", *files, "--", "-fopenmp", "-fopenacc")["findings"]
    assert {(finding["rule"], finding["file"]) for finding in found} >= {(r.name, f"{r.name}.c") for r in examples}


def test_the_reference_is_current(gcc):
    page = gcc.run("omppd", "rule", "--format", "markdown").stdout
    assert page == (ROOT / "docs" / "rules.md").read_text(), "run: omppd rule --format markdown > docs/rules.md"


def test_one_rule_is_printed_and_an_unknown_one_is_refused(gcc):
    entry = gcc.run("omppd", "rule", "late-variant").stdout
    assert all(part in entry for part in ("\nWhy\n", "\nExample\n", "\nRemedy\n", "int early(void)"))
    listed = gcc.run("omppd", "rule").stdout
    assert [line.split()[0] for line in listed.splitlines() if line[0] != " "] == list(RULES)
    assert "did you mean 'late-variant'?" in gcc.run("omppd", "rule", "late-varient", status=1).stderr
