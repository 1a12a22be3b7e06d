import os
import sys
from typing import TYPE_CHECKING

import click

from omppd.cli import options

if TYPE_CHECKING:
    from omppd.explain.model import Explanation
    from omppd.lint.subject import Subject


@click.command("explain")
@click.option("--targets", metavar="LIST", help="Default: those in FLAGS, else nvptx,amdgcn.")
@click.option("--format", "form", type=click.Choice(["text", "json", "html"]), default="text", show_default=True)
@click.option("--no-compiler", is_flag=True, help="Run no compiler, and so show no layouts.")
@options.compiler
@options.selectors
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@options.flags
@click.pass_context
def command(
    context: click.Context,
    targets: str | None,
    form: str,
    no_compiler: bool,
    compiler: str | None,
    selectors: tuple[str, ...],
    file: str,
    flags: tuple[str, ...],
) -> None:
    """Show what each target sees of a file, and why.

    That is its regions, the macros that differ, and which variant wins. JSON and HTML add the layouts that cross.
    """
    from omppd.lint.job import Job, Settings, language_of
    from omppd.lint.subject import Subject
    from omppd.lint.workbench import opened

    settings = Settings(targets, compiler, not no_compiler, selectors=selectors, flags=flags)
    with opened(Job(os.getcwd(), file, language_of(file)), settings) as bench:
        subject = Subject(bench)
        said = dict.fromkeys(finding.diagnostic.render() for finding in subject.findings)
        sys.stderr.write("".join(said) + subject.failure_messages)
        if subject.host:
            sys.stdout.write(_rendered(subject, _explained(subject, with_layouts=form != "text"), form))
    context.exit(0 if len(subject.views) == len(bench.targets) else 1)


def _explained(subject: "Subject", with_layouts: bool) -> "Explanation":
    from omppd.explain.choices import explain_choices
    from omppd.explain.macros import explain_macros
    from omppd.explain.model import Explanation, Layout, Seen
    from omppd.explain.regions import explain_regions

    bench = subject.bench
    passes = [Seen(view.text, view.setting) for view in subject.views]
    layouts: list[Layout] = []
    remarks = ["Layouts need a compiler."] * (with_layouts and not bench.session)
    if with_layouts and bench.session and subject.has_device_code:
        from omppd.build.setup import Setup
        from omppd.explain.layouts import explain_layouts

        texts = [bench.whole_text(seen.text.target) for seen in passes]
        setup = Setup(bench.unit, texts, bench.sources, bench.session.toolchain, bench.build([]), bench.runner)
        layouts, remarks = explain_layouts(setup)
    parts = (explain_regions(passes), explain_macros(passes), explain_choices(passes))
    return Explanation(bench.unit.source, [seen.label for seen in passes], *parts, layouts, remarks)


def _rendered(subject: "Subject", explanation: "Explanation", form: str) -> str:
    from omppd.explain import as_data, as_text
    from omppd.lint.formats.data import as_json

    if form != "html":
        return as_text.render(explanation) if form == "text" else as_json(as_data.plain(explanation))

    from omppd.explain import as_page

    users = {file for view in subject.views for file, is_system in view.elided.files.items() if not is_system}
    shown = [file for file in explanation.files if file in users or file == explanation.file]
    return as_page.render(explanation, {file: subject.bench.sources.get(file).text for file in shown})
