"""Running `omppd lint` and `omppd explain` in a project's folder."""

import json

import pytest


class Linter:
    def __init__(self, project, *engine):
        self.project = project
        self.engine = engine

    def run(self, *arguments, status=None, **options):
        return self.project.run("omppd", "lint", *self.engine, *arguments, status=status, **options)

    def report(self, *arguments, **options):
        return json.loads(self.run("--format", "json", *arguments, **options).stdout)

    def places(self, *arguments, **options):
        """Each finding as `RULE FILE:LINE`, from a run that checked everything."""
        report = self.report(*arguments, **options)
        assert report["failures"] == []
        return [f"{found['rule']} {found['file']}:{found.get('line')}" for found in report["findings"]]


@pytest.fixture
def lint(gcc):
    return Linter(gcc)


@pytest.fixture(params=["gcc", "clang", "no-compiler"])
def any_lint(request):
    """Runs the test on each compiler, and on none."""
    if request.param == "no-compiler":
        return Linter(request.getfixturevalue("gcc"), "--no-compiler")
    project = request.getfixturevalue(request.param)
    return Linter(project, f"--compiler={project.compiler.c}")
