"""What `omppd explain` prints for a unit's passes."""

from typing import Any

from omppd.explain import as_text
from omppd.explain.choices import explain_choices
from omppd.explain.macros import explain_macros
from omppd.explain.model import Explanation, LayoutTable
from omppd.explain.regions import explain_regions
from omppd.project.configuring import Configured
from omppd.project.json_output import as_json
from omppd.support.diagnostics import Rejected
from omppd.support.errors import ToolFailed
from omppd.unit.passes import Passes


def problems(passes: Passes) -> str:
    """The warnings, and why each pass that is left out failed."""
    rejections = (failure for failure in passes.failures.values() if isinstance(failure, Rejected))
    diagnostics = [*passes.distinct_warnings, *(each for rejection in rejections for each in rejection.diagnostics)]
    said = "".join(dict.fromkeys(diagnostic.render() for diagnostic in diagnostics))
    return said + passes.messages if any(isinstance(each, ToolFailed) for each in passes.failures.values()) else said


def rendered(unit: Configured, passes: Passes, form: str) -> str:
    """`form` is text, json or html."""
    texts = passes.texts
    layouts, remarks = ([], []) if form == "text" else _layouts(unit, passes)
    explanation = Explanation(
        file=unit.configuration.unit.source,
        targets=[text.label for text in texts],
        regions=explain_regions(texts),
        macros=explain_macros(texts),
        choices=explain_choices(texts),
        layouts=layouts,
        remarks=remarks,
    )
    if form == "text":
        return as_text.render(explanation)
    if form == "json":
        return as_json(_plain(explanation))

    from omppd.explain import as_page

    users_files = {explanation.file, *(file for text in texts for file in text.elided.users_files)}
    shown = [file for file in explanation.files if file in users_files]
    return as_page.render(explanation, {file: unit.configuration.sources.get(file).text for file in shown})


def _layouts(unit: Configured, passes: Passes) -> tuple[list[LayoutTable], list[str]]:
    if not unit.session:
        return [], ["Layouts need a compiler."]
    if not passes.has_device_code:
        return [], []

    from omppd.explain.layouts import explain_layouts

    return explain_layouts(unit, [text.target for text in passes.texts])


def _plain(value: Any) -> Any:
    """With each record as a dictionary, where JSON would make it a list."""
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    return [_plain(entry) for entry in value] if isinstance(value, list | tuple) else value
