"""What `-E`, `-M` and `-save-temps` show of a unit whose passes differ."""

import os
from collections.abc import Iterator

from omppd.command.dependency_files import with_prerequisites, write_rules
from omppd.command.properties import RECORDS_MACROS
from omppd.compile.job import Job
from omppd.compile.texts import Texts, shows_host_alone
from omppd.process.runner import RULE_VARIABLES
from omppd.support.diagnostics import unsupported
from omppd.support.text import Marker, encode, is_inside, without_markers
from omppd.unit.bundle import write_bundle
from omppd.unit.passes import PassText
from omppd.unit.source import PIPE, Unit

# They leave directives for a later preprocessor, which would obey those of every region.
_PARTIAL_LISTINGS = ("-fdirectives-only", "-frewrite-includes", "-dI", "-dU")


class Listings:
    def __init__(self, job: Job, texts: Texts) -> None:
        self._job = job
        self._texts = texts
        self._trait_files = job.session.own_trait_files()

    def _files(self, with_system: bool) -> list[str]:
        """Those that any pass read, starting with the source."""
        stand_ins = self._texts.stand_ins
        files = (
            stand_ins.get(file, file)
            for text in self._texts.bundle.texts
            for file, is_system in text.elided.files.items()
            if file != PIPE and (with_system or not is_system or file in stand_ins)
        )
        return list(dict.fromkeys(files))

    def _other_inputs(self, with_system: bool) -> list[str]:
        """What the compiler lists though no line marker names it, such as the file of an `#embed`."""
        texts, unit = self._texts, self._job.unit
        included = {os.path.normpath(file) for text in texts.bundle.texts for file in text.elided.files}
        listed = dict.fromkeys(file for text in texts.bundle.texts for file in text.elided.inputs())
        others = [texts.stand_ins.get(file, file) for file in listed if os.path.normpath(file) not in included]
        if with_system or not others:
            return others
        system = [*self._job.session.toolchain.standard_folders(unit.cxx), *unit.values("-isystem")]
        return [file for file in others if not is_inside(file, system)]

    def _rules(self) -> str:
        command = self._job.command
        with_system = not command.has("-MM", "-MMD")
        files = [*self._files(with_system), *self._other_inputs(with_system), *self._trait_files]
        if of_modules := self._rules_of_modules():
            return with_prerequisites(command, of_modules, files)
        return write_rules(command, self._job.outputs.default_target, files)

    def _rules_of_modules(self) -> str:
        job = self._job
        if not job.unit.has_modules or job.outputs.stage == "rules":
            return ""
        from omppd.syntax.modules import module_use

        uses = [module_use(text.lowered.text) for text in self._texts.bundle.texts]
        return job.session.toolchain.modules(job.command).rules(job.unit, uses, job.outputs.rule_target)

    def write_rules(self) -> None:
        job = self._job
        if job.unit.preprocessed:
            return
        if job.outputs.rules:
            job.deliver(job.outputs.rules, encode(self._rules()))
        elif variable := next((name for name in RULE_VARIABLES if name in os.environ), None):
            self._append_rule(os.environ[variable], is_suns=variable == "SUNPRO_DEPENDENCIES")

    def _append_rule(self, request: str, is_suns: bool) -> None:
        """`request` is `FILE` or `FILE TARGET`. Sun's form has the system's headers, and lacks the source."""
        path, _, target = request.partition(" ")
        files = self._files(with_system=True)[1:] if is_suns else self._files(with_system=False)
        default = os.path.splitext(os.path.basename(self._job.unit.source))[0] + ".o"
        default = "" if self._job.command.has("-MT", "-MQ") else target or default
        with open(path, "ab") as rules:
            rules.write(encode(write_rules(self._job.command, default, [*files, *self._trait_files])))

    def text(self) -> str:
        command, host = self._job.command, self._texts.host
        if command.has("-dM"):
            macros = host.elided.macros.items()
            return "".join(f"#define {name}{macro.definition}\n" for name, macro in macros if macro.is_defined)
        for flag in filter(command.has, _PARTIAL_LISTINGS):
            problem = f"{self._job.unit.source} differs by target, which {flag} cannot show"
            raise unsupported(problem, f"leave out {flag}, or use 'omppd preprocess' for one target's text")
        shown = (self._texts.host_with(["-C"]) if command.has("-C", "-CC") else host).lowered.text
        if command.has("-dD", "-dN"):
            shown += "".join(_definitions(host, self._job.unit.source, with_bodies=command.has("-dD")))
        return without_markers(shown) if shows_host_alone(self._job) else self._record(shown)

    def record(self) -> str:
        return self._record(self._texts.host.lowered.text)

    def _record(self, shown: str) -> str:
        others = [file for file in self._files(with_system=True) if file not in self._texts.host.elided.files]
        return write_bundle(self._texts.bundle, shown, [*others, *self._trait_files], self._texts.sources)

    def save_texts(self) -> None:
        outputs, suffix = self._job.outputs, ".ii" if self._job.unit.cxx else ".i"
        is_in_working_folder = self._job.command.has("-save-temps=cwd")
        stem = ("" if is_in_working_folder else outputs.side_prefix) + outputs.side_stem
        devices = self._texts.bundle.texts[1:]
        self._job.deliver(stem + suffix, encode(self.record()))
        for text in devices:
            tag = text.target.label.replace(":", "-").replace("@", "-")
            self._job.deliver(f"{stem}-{tag}{suffix}", encode(text.lowered.text))


def _definitions(host: PassText, source: str, with_bodies: bool = True) -> Iterator[str]:
    """The macros that remain, each at its file and line. They follow the text, where nothing can expand them again."""
    yield f"\n{Marker(1, source)}\n"
    for name, macro in host.elided.macros.items():
        file, line = macro.location[:2]
        if not macro.is_defined or (file.startswith("<") and file not in (PIPE, "<command-line>", "<command line>")):
            continue
        definition = f"#define {name}{macro.definition if with_bodies else ''}\n"
        if file == source:
            yield f"{Marker(line, file)}\n{definition}{Marker(1, source)}\n"
        else:
            entry = Marker(max(line, 1), file, enters=True, system=True)
            yield f"{entry}\n{definition}{Marker(1, source, returns=True)}\n"


def macro_records(unit: Unit, host: PassText) -> str:
    """Under -g3, the definitions that the host's text must end with, so that the debugger knows the macros."""
    return "".join(_definitions(host, unit.source)) if unit.flags.only(RECORDS_MACROS) else ""
