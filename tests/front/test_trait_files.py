"""Trait files, target lists and `omppd targets`."""

import re

import pytest

from omppd.support.errors import Refusal
from omppd.targets.catalog import load_catalog
from omppd.targets.target import parse_spec
from project import CLANG, ROOT, region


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


def test_an_unlisted_isa_gets_its_architectures_traits(project):
    checks = "#if __gfx1390__ && __GFX13__ && __AMDGCN__ && __amdgcn_feature_xnack__\n#define N 13\n#endif"
    source = region("device={isa(gfx1390, xnack)}", checks) + "#ifndef N\n#define N 1\n#endif\n"
    project.write("a.c", '#include "both.h"\n', source, "int main(void) { BOTH(N); }\n")
    assert project.result("--omppd-targets=amdgcn:gfx1390:xnack+@cpu", "a.c") == "1 13"
    assert dict(target("nvptx:sm_130a").defines)["__PTX_SM__"] == "1300"
    assert target("amdgcn:gfx942:xnack-:sramecc+").label == "amdgcn:gfx942:sramecc+:xnack-"


def test_the_shipped_isas_are_clangs(clang):
    listed = load_catalog().traits
    for name, triple, wanted in (("nvptx", "nvptx64", r"sm_(?!2)\w+"), ("amdgcn", "amdgcn", r"gfx[189][\w-]+")):
        known = re.findall(wanted, clang.run(CLANG.c, f"--target={triple}", "-print-supported-cpus").stderr)
        assert known and {target(f"{name}:{isa}").isa for isa in known} <= set(listed[name]["isas"])
    for isa in ("gfx803", "gfx90c", "gfx942:sramecc+:xnack-", "gfx1151", "gfx1250", "gfx9-4-generic", "gfx12-generic"):
        said = clang.run(CLANG.c, "--target=amdgcn-amd-amdhsa", f"-mcpu={isa}", "-nogpulib", "-E", "-dM", "-").stdout
        macros = re.findall(r"#define (__(?:gfx|GFX|amdgcn_)\w+) (.*)", said)
        assert macros and set(macros) <= set(target(f"amdgcn:{isa}").defines)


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
    "kind: gpu\nany_isa: {pattern: '('}": "must be a regular expression",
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
    "amdgcn:gfx90a:xnack": "no feature 'xnack'; did you mean",
    "amdgcn:gfx90a:xnack+:xnack-": "one feature twice",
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
