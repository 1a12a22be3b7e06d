"""Trait files, target lists and `omppd targets`."""

import re

import pytest

from omppd.support.errors import Refusal
from omppd.targets.catalog import load_catalog
from omppd.targets.target import parse_spec
from project import ROOT


def target(text, *folders, machine="x86_64"):
    spec = parse_spec(text)
    catalog = load_catalog(folders, [spec])
    return catalog.target(catalog.canonical(spec), machine)


def test_the_manuals_example_builds_and_runs(project):
    project.write("board.yaml", re.search(r"```yaml\n(.*?)```", (ROOT / "docs/targets.md").read_text(), re.DOTALL)[1])
    source = """
        #include "both.h"
        #pragma omp begin declare variant match(device={kind(fpga), isa(rev2)}, implementation={vendor(acme)})
        #define LANES ACME_LANES
        #pragma omp end declare variant
        #ifndef LANES
        #define LANES 1
        #endif
        int main(void) { BOTH(LANES); }
        """
    assert project.result("--omppd-targets=./board.yaml@cpu", project.write("a.c", source)) == "1 8"


def test_aliases_and_machines():
    assert target("gcn:gfx803").label == "amdgcn:fiji"
    assert dict(target("nvptx64:sm_90").defines)["__PTX_SM__"] == "900"
    assert (target("cpu", machine="aarch64").archs, target("cpu").kinds) == (("aarch64",), ("nohost", "cpu"))


def test_a_new_generation_is_one_line_of_yaml(tmp_path):
    shipped = (ROOT / "selectors/nvptx.yaml").read_text()
    (tmp_path / "nvptx.yaml").write_text(shipped + "  sm_999: {defines: {__PTX_SM__: 9990}}\n")
    assert ("__PTX_SM__", "9990") in target("nvptx:sm_999", str(tmp_path)).defines


def test_values_stay_as_typed_however_the_file_is_saved(tmp_path):
    text = "# Zürich\r\nkind: fpga\r\ndefines: {A: 010, B: no}\r\n"
    for encoding in ("utf-8-sig", "latin-1"):
        (tmp_path / "a.yml").write_bytes(text.encode(encoding))
        found = target(str(tmp_path / "a.yml"))
        assert (found.kinds, found.defines) == (("fpga",), (("A", "010"), ("B", "no")))


BROKEN = {
    "": "it has no 'kind'",
    "kind: [gpu": "a.yaml:1:11: broken trait file",
    "kind: gpu\nacrh: x": "a.yaml:2:1: broken trait file: unknown key 'acrh'; did you mean 'arch'",
    "kind: gpu\nkind: cpu": "'kind' is given twice",
    "kind: gpu, nohost": "write a list as",
    "kind: gpu\ndefines: [A]": "must hold 'name: value' pairs",
    "kind: gpu\ndefines: {-o: x}": "must be a macro name",
    "kind: gpu\ndefault_isa: a": "not one of 'isas'",
    "kind: " + "[" * 5000: "broken trait file",
    "#" * (2 << 20): "larger than the limit",
}


@pytest.mark.parametrize("text", BROKEN, ids=BROKEN.values())
def test_a_broken_file_is_named(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(Refusal, match=BROKEN[text]):
        target(str(tmp_path / "a.yaml"))


UNKNOWN = {
    "nvtpx": "did you mean 'nvptx'",
    "nvptx:sm80": "did you mean 'sm_80'",
    "nvptx@gpu": "is not a target",
    "host": "always a pass",
    "./absent.yaml": "cannot read the trait file",
}


@pytest.mark.parametrize("text", UNKNOWN)
def test_an_unknown_target_is_named(text):
    with pytest.raises(Refusal, match=UNKNOWN[text]):
        target(text)


def test_targets_lists_what_can_be_built(gcc):
    gcc.write("own/board.yaml", "description: my board\nkind: fpga\n")
    listing = gcc.run("omppd", "targets", "--selectors", "own").stdout
    assert re.search(r"^nvptx .*\n +can build: .*sm_80", listing, re.MULTILINE)
    assert re.search(r"^board +my board\n +cannot build", listing, re.MULTILINE)
    assert "board@cpu runs on the embedded device" in listing
