"""`omppd explain`, and its page in a real browser."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from project import FIXTURES, region

TARGETS = ("--targets", "nvptx:sm_80,amdgcn:gfx906")


def explain(project, *arguments, **options):
    return project.run("omppd", "explain", f"--compiler={project.compiler.c}", *TARGETS, *arguments, **options)


def with_particles(project):
    shutil.copytree(FIXTURES / "lint" / "explain", project.folder, dirs_exist_ok=True)
    return project


def test_text_gives_verdicts_reasons_macros_and_scores(project):
    lines = [" ".join(line.split()) for line in explain(with_particles(project), "particles.c").stdout.splitlines()]
    for expected in (
        "region selector host nvptx:sm_80 amdgcn:gfx906",
        "particles.c:10 device={kind(gpu)} elided kept kept",
        "amdgcn:gfx906 elided: its arch is amdgcn, not nvptx",
        "THREADS 16 (tuning.h:12) 128 (tuning.h:2) 64 (tuning.h:7)",
        "drag inside 'target parallel for', at particles.c:23",
        "device={kind(gpu)} particles.c:11 elided 9 9 *",
        "device={arch(nvptx)} particles.c:15 elided 17 * elided",
        "the base particles.c:8 *",
    ):
        assert expected in lines


def test_json_has_the_layouts_side_by_side(project):
    (layout,) = json.loads(explain(with_particles(project), "--format", "json", "particles.c").stdout)["layouts"]
    assert layout["name"] == "struct particle"
    totals = [rows[-1] for rows in layout["rows"].values()]
    assert totals == ["size 24, alignment 8", "size 12, alignment 4", "size 24, alignment 8"]


def test_the_winner_is_the_variant_that_runs(gcc):
    gcc.write(
        "a.c",
        '#include "both.h"\nint f(void) { return 0; }\n',
        region("device={kind(nohost)}", "int f(void) { return 3; }"),
        region("device={arch(amdgcn)}", "int f(void) { return 6; }"),
        region("construct={parallel}", "int f(void) { return 9; }"),
        "int main(void) { BOTH(f()); }\n",
    )
    choices = json.loads(explain(gcc, "--format", "json", "a.c").stdout)["choices"]
    (in_kernel,) = [choice for choice in choices if choice["constructs"] == ["target"]]
    lines = {target: found["location"]["line"] for found in in_kernel["candidates"] for target in found["wins"]}
    assert lines == {"host": 2, "nvptx:sm_80": 4, "amdgcn:gfx906": 7}
    assert set(in_kernel["candidates"][0]["scores"].values()) == {"no match"}
    assert gcc.result("--omppd-targets=nvptx@cpu", "a.c") == "0 3"
    assert gcc.result("--omppd-targets=amdgcn@cpu", "a.c") == "0 6"


def test_nested_regions_metadirectives_and_run_time_conditions(gcc):
    gcc.write(
        "a.c",
        region("device={kind(gpu)}", region("device={isa(sm_80)}", "")),
        region("device={kind(host)}, implementation={extension(match_none)}", ""),
        "void run(int n) {\n",
        "#pragma omp metadirective when(device={arch(nvptx)}: parallel) when(user={condition(n)}: task)\n;\n}\n",
    )
    text = " ".join(explain(gcc, "--no-compiler", "a.c").stdout.split())
    assert "not reached: it lies in the elided region at a.c:1" in text
    assert "elided: its kind is host; under match_none" in text
    assert "device={arch(nvptx)}: parallel no match 5 * no match" in text
    assert "user={condition(n)}: task 1 at run time" in text
    assert "otherwise: nothing * *" in text


def test_a_call_is_judged_inside_the_construct_that_a_metadirective_chose(gcc):
    gcc.write(
        "a.c",
        "#include <stdio.h>\nint f(void) { return 1; }\n",
        region("construct={parallel}", "int f(void) { return 2; }"),
        "int main(void) {\n#pragma omp metadirective when(device={kind(host)}: parallel num_threads(1))\n",
        'printf("%d", f());\n}\n',
    )
    choices = json.loads(explain(gcc, "--format", "json", "a.c").stdout)["choices"]
    winners = {
        target: found["name"]
        for choice in choices
        for found in choice["candidates"]
        for target in found["wins"]
        if choice["name"] == "f"
    }
    assert winners == {"host": "construct={parallel}", "nvptx:sm_80": "the base", "amdgcn:gfx906": "the base"}
    assert gcc.result("--omppd-targets=none", "a.c") == "2"


def test_a_pass_that_fails_is_reported_and_the_rest_are_shown(gcc):
    gcc.write("a.c", region("device={arch(amdgcn)}", "#error not ported"))
    completed = explain(gcc, "a.c", status=1)
    assert "not ported" in completed.stderr
    assert completed.stdout.startswith("a.c, for host, nvptx:sm_80\n")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def visit(browser, project, source):
    """The page, and every request or complaint that opening it gave rise to."""
    path = project / "page.html"
    path.write_text(explain(project, "--format", "html", source).stdout)
    page, events = browser.new_page(), []
    page.on("request", lambda request: request.url != path.as_uri() and events.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, events.append)
    page.goto(path.as_uri())
    return page, events


def test_the_page_colours_regions_and_switches_between_targets(browser, gcc):
    page, events = visit(browser, with_particles(gcc), "particles.c")
    defines = [page.locator(".line", has_text=f"#define THREADS {value}") for value in (128, 64, 16)]
    colours = {line.evaluate("line => getComputedStyle(line).backgroundColor") for line in defines}
    assert len(colours - {"rgba(0, 0, 0, 0)"}) == 3

    def struck_out():
        return [
            line.locator("code").evaluate("code => getComputedStyle(code).textDecorationLine") != "none"
            for line in defines
        ]

    assert struck_out() == [False, False, False]
    page.get_by_role("button", name="amdgcn:gfx906").click()
    assert struck_out() == [True, False, True]
    assert page.locator(".chip:visible").get_attribute("data-value") == "64"
    page.get_by_role("button", name="all targets").click()
    assert struck_out() == [False, False, False]

    on_host, on_nvptx = (
        page.locator("#layouts td", has_text=f"{type_} position").first for type_ in ("double", "float")
    )
    assert on_host.bounding_box()["y"] == on_nvptx.bounding_box()["y"]
    assert [cell.get_attribute("class").endswith("differs") for cell in (on_host, on_nvptx)] == [False, True]
    page.locator("#regions a", has_text="particles.c:14").click()
    assert "arch(nvptx)" in page.locator(".line:target").inner_text()
    assert events == []


def test_source_text_stays_text(browser, gcc):
    markup = '</code></script><img src=x onerror=alert(1)> &amp; "><script>alert(2)</script>'
    lines = [
        *region("device={kind(gpu)}", f"#define M '{markup}'").splitlines(),
        f"/* {markup}",
        "\tcaf\xe9 */ int x = 1 < 2 && 3 > 2; // M",
        "#ifdef M",
        "#endif",
    ]
    name = gcc.write("<b>&'.c", "\n".join(lines).encode("latin-1"))
    page, events = visit(browser, gcc, name)
    assert page.locator(".line code").all_text_contents() == [line.replace("\xe9", "\ufffd") for line in lines]
    assert markup in page.locator("#macros").inner_text()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.locator("h1").inner_text().endswith(name)
    assert events == []


def test_calls_in_like_constructs_are_shown_apart_if_their_winners_differ(gcc):
    source = """
        int wide(int);
        #pragma omp declare variant(wide) match(construct={simd(simdlen(8))})
        int step(int);
        void run(int *all) {
          #pragma omp simd simdlen(8)
          for (int i = 0; i < 16; i++) all[i] = step(i);
          #pragma omp simd simdlen(4)
          for (int i = 0; i < 16; i++) all[i] = step(i);
        }
        """
    tables = explain(gcc, gcc.write("a.c", source)).stdout.split("step inside 'simd', at ")[1:]
    assert [(table.split()[0], "no match" in table) for table in tables] == [("a.c:6", False), ("a.c:8", True)]
