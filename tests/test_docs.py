"""The examples of the README and the manual, run as they are written."""

import re

import pytest

from project import NVPTX, ROOT, copy_checkout, region

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
THREADS = ROOT / "examples" / "threads.c"
# These set up this very checkout, or serve a network; other tests cover what they do.
NOT_RUN = ("make demo", "distccd --daemon")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


SCRIPTS = {
    f"{page.stem}-{number}": script
    for page in PAGES
    if page.name != "rules.md"  # its examples fail on purpose, and the lint's tests run them
    for number, script in enumerate(blocks(page, "sh"))
    if not any(command in script for command in NOT_RUN)
}


@pytest.fixture
def checkout(gcc):
    """A folder with every file that an example names."""
    for name in ("app.c", "examples/threads.c"):
        gcc.write(name, THREADS.read_bytes())
    for name in ("a.c", "src/a.c", "include/a.h"):
        gcc.write(name, region("device={kind(gpu)}", "#define WARP 32"), "int twice(int);\n")
    gcc.write("tuning.cpp", "export module tuning;\n", region("device={kind(gpu)}", "export constexpr int warp = 32;"))
    gcc.write("main.cpp", "import tuning;\nint main() {\n#pragma omp target\n;\n}\n")
    gcc.write("Makefile", "CFLAGS = -fopenmp\napp: app.c\n")
    gcc.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\nproject(app C)\nadd_executable(app app.c)\n")
    gcc.write(
        "build/compile_commands.json", f'[{{"directory": "{gcc.folder}", "file": "a.c", "command": "cc -c a.c"}}]'
    )
    gcc.environment["CCACHE_DIR"] = str(gcc / "ccache")
    return gcc


@pytest.mark.parametrize("name", SCRIPTS)
def test_commands_succeed(checkout, name):
    checkout.run("bash", "-e", "-c", SCRIPTS[name])


def test_the_readme_shows_what_its_example_prints(checkout):
    (session,) = blocks("README.md", "console")
    command, _, printed = session.removeprefix("$ ").partition("\n")
    assert checkout.run("bash", "-e", "-c", command).stdout == printed == "16\n128\n64\n"
    assert blocks("README.md", "c")[0] in THREADS.read_text().replace("\n\n", "\n")


def test_the_tutorial_runs_as_it_is_written(gcc):
    """Code is saved under the last file name before it. In what a command prints, `…` stands for any lines."""
    page, commands = (ROOT / "docs" / "tutorial.md").read_text(), 0
    for before, language, block in re.findall(r"(.*?)^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language != "console":
            gcc.write(re.findall(r"`(\w+\.\w+)`", before)[-1], block.encode())
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*?)(?=\$ |\Z)", block, re.MULTILINE):
            printed = gcc.run("bash", "-c", f"{command} 2>&1", status=1 if ": error: " in shown else 0).stdout
            assert re.fullmatch("(?:.*\n)*?".join(map(re.escape, shown.split("…\n"))), printed), printed
            commands += 1
    assert commands == page.count("\n$ ")


def test_devices_are_numbered_in_the_order_listed(gcc):
    assert gcc.result("-O2", "-Wall", "-Wextra", "--omppd-targets=amdgcn@cpu,nvptx@cpu", THREADS) == "16 64 128"
    assert gcc.result("--omppd-targets=none", THREADS) == "16"


def test_the_trait_file_gives_its_macro(project):
    project.write("board.yaml", blocks("docs/targets.md", "yaml")[0])
    lanes = (
        region("device={kind(fpga), isa(rev2)}", "#define LANES ACME_LANES")
        + "#ifndef LANES\n#define LANES 1\n#endif\n"
    )
    project.write("a.c", '#include "both.h"\n', lanes, "int main(void) { BOTH(LANES); }\n")
    assert project.result("--omppd-targets=./board.yaml@cpu", "a.c") == "1 8"


def test_the_metadirective_doubles_its_array(project):
    loop = blocks("docs/variants.md", "c")[0]
    project.write(
        "a.c", "#include <stdio.h>\nint main(void) {\nint n = 3, a[] = {1, 2, 3};\n", loop, 'printf("%d", a[2]); }\n'
    )
    assert project.result(NVPTX, "a.c") == "6"


def test_make_demo_works_in_a_fresh_copy(gcc):
    copy_checkout(gcc / "copy")
    assert gcc.run("make", "--no-print-directory", "-C", "copy", "demo").stdout.split()[-3:] == ["16", "128", "64"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", prose)):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def test_the_paths_that_contributors_are_given_exist():
    paths = re.findall(r"`((?:omppd|tests|docs|selectors|fixtures)/[\w./-]*)`", (ROOT / "CONTRIBUTING.md").read_text())
    assert paths and [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
