"""A unit whose text may differ by target: preprocess it for each, then write what the command asks for."""

from omppd.driver.checked_passes import CheckedPasses
from omppd.driver.outputs import Outputs, deliver
from omppd.driver.rules import write_rules
from omppd.driver.session import Session
from omppd.errors import Refusal
from omppd.lower.sites import has_device_code
from omppd.passes.agreement import Agreement
from omppd.passes.bundle import Bundle, read_bundle, write_bundle
from omppd.passes.front import Front
from omppd.passes.launch_clauses import host_evaluated
from omppd.passes.messages import merge_messages
from omppd.passes.survey import Survey
from omppd.passes.unit import PIPE, Unit
from omppd.regions.source import Sources
from omppd.text import encode, read_text, without_markers
from omppd.toolchains.interface import UnitBuild


class AllPasses:
    def __init__(
        self, session: Session, unit: Unit, build: UnitBuild, outputs: Outputs, piped: str | None, survey: Survey
    ) -> None:
        self._session = session
        self._unit = unit
        self._build = build
        self._outputs = outputs
        self._is_generic = not survey.may_differ
        self._sources = Sources({} if piped is None else {PIPE: piped})
        front = Front(unit, self._sources, session.toolchain, session.catalog.vocabulary, session.runner)
        stored = unit.preprocessed and read_bundle(piped or read_text(unit.source), unit.source, front.dialect)
        self._bundle = self._for_these_targets(stored) if stored else self._preprocess(front, survey)
        self._texts = self._bundle.texts
        self.has_device_code = any(has_device_code(text.lowered) for text in self._texts)
        self._agreement = Agreement(self._texts if self.has_device_code else self._texts[:1])

    @property
    def _shows_host_alone(self) -> bool:
        return self._outputs.stage == "text" and self._session.command.has("-P", "-dM")

    def _preprocess(self, front: Front, survey: Survey) -> Bundle:
        session = self._session
        texts = front.texts([session.host, *([] if self._shows_host_alone else session.targets)], survey.files)
        warnings = [warning for text in texts for warning in text.warnings]
        for text in texts[1:]:
            warnings += host_evaluated(self._sources, texts[0], text) if text.lowered is not texts[0].lowered else ()
        # Several targets may each give a finding at one place; the first tells it.
        distinct = {(warning.rule, warning.location, warning.text): warning for warning in reversed(warnings)}
        return Bundle(self._unit.source, texts, session.given_specs is not None, list(distinct.values())[::-1])

    def _for_these_targets(self, bundle: Bundle) -> Bundle:
        if self._session.given_specs is None:
            return bundle
        by_label = {text.target.label: text for text in bundle.texts}
        for target in self._session.targets:
            if target.label not in by_label:
                text = f"{self._unit.source} was not preprocessed for {target.label} [missing-pass]"
                raise Refusal(text, "give both steps the same --omppd-targets")
        return bundle._replace(texts=[bundle.texts[0], *(by_label[target.label] for target in self._session.targets)])

    def why_native_suffices(self) -> str:
        """Or nothing, if the compiler could not do it by itself."""
        host = self._texts[0]
        if host.is_rewritten or self._bundle.warnings or self._session.command.has("-dM"):
            return ""
        if any(
            text.elided.files != host.elided.files or text.lowered.text != host.lowered.text for text in self._texts
        ):
            return ""
        if not self.has_device_code:
            return "it has no device code and no variants"
        return (
            "its text is the same for every target"
            if self._build.native_serves_devices or self._build.host_flags_for_device_code
            else ""
        )

    def plan_twins(self) -> None:
        for target in self._session.targets if self.has_device_code and self._outputs.stage == "object" else ():
            if reason := self._build.why_twin(target):
                self._session.plan(f"{self._unit.source}: pass for {target.label}", reason)

    def build(self) -> None:
        session, outputs = self._session, self._outputs
        checked = CheckedPasses(session, self._build, self._agreement, self._sources, self.has_device_code)
        if session.only_plans:
            checked.plan(self._unit.source)
            return
        session.say(merge_messages({text.target.label: text.elided.messages for text in self._texts}))
        # ccache and distcc show the messages of one of their two steps, so both give these.
        session.say(session.allowances.enforce(self._bundle.warnings))
        if outputs.stage == "text":
            deliver(outputs.main, encode(self._text()))
        elif outputs.stage != "rules":
            self._save_texts()
            unit = self._unit._replace(source=self._bundle.source)
            content = checked.compile(unit, outputs.stage, self._bundle.targets_given, self._is_generic)
            if outputs.stage != "syntax":
                deliver(outputs.main, content)
        if outputs.rules and not self._unit.preprocessed:
            files = self._files(with_system=not session.command.has("-MM", "-MMD"))
            deliver(
                outputs.rules, encode(write_rules(session.command, outputs.rule_target, files, self._trait_files()))
            )

    def _files(self, with_system: bool) -> list[str]:
        read = ((file, system) for text in self._texts for file, system in text.elided.files.items())
        return list(dict.fromkeys(file for file, system in read if file != PIPE and (with_system or not system)))

    def _trait_files(self) -> list[str]:
        return [text.target.trait_file for text in self._texts]

    def _text(self) -> str:
        host = self._texts[0]
        if self._session.command.has("-dM"):
            return "".join(
                f"#define {name}{macro.definition}\n" for name, macro in host.elided.macros.items() if macro.is_defined
            )
        if self._shows_host_alone:
            return without_markers(host.lowered.text)
        files = [file for file in self._files(with_system=True) if file not in host.elided.files]
        return write_bundle(self._bundle, [*files, *filter(None, dict.fromkeys(self._trait_files()))])

    def _save_texts(self) -> None:
        if any(flag.lstrip("-").startswith("save-temps") for flag in self._unit.flags) and not self._unit.preprocessed:
            side, suffix = self._outputs.side_files, ".ii" if self._unit.cxx else ".i"
            for text in self._texts:
                tag = "" if text.target.is_host else "-" + text.target.label.replace(":", "-").replace("@", "-")
                deliver(f"{side.prefix}{side.stem}{tag}{suffix}", encode(text.lowered.text if tag else self._text()))
