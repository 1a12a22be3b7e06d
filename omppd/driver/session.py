"""What the steps of one command share."""

import os
import shlex
import sys
from collections.abc import Sequence

from omppd.diagnostics import Allowances
from omppd.driver import options
from omppd.driver.command import Argument, Command
from omppd.errors import Refusal
from omppd.passes.unit import PIPE, Unit
from omppd.process import Runner
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, Target, parse_list
from omppd.text import encode
from omppd.toolchains import detect
from omppd.toolchains.interface import Toolchain

_COLOUR_FLAGS = ("-fdiagnostics-color", "-fno-diagnostics-color", "-fcolor-diagnostics", "-fno-color-diagnostics")


class Session:
    def __init__(self, command: Command, compiler: Sequence[str], runner: Runner) -> None:
        self.command = command
        self.runner = runner
        self.compiler = list(compiler)
        self.allowances = Allowances(command.own_values("allow"))
        lists = command.own_values("targets")
        self._listed = parse_list(lists[-1]) if lists else None
        self.catalog = Catalog(command.own_values("selectors"), self._listed or ())
        self.toolchain: Toolchain = detect(compiler[-1], command.words(options.COMPILE), runner)
        self.only_plans = bool(command.own_values("plan"))
        # A compiler whose messages are collected would see no terminal.
        has_chosen = any(word.startswith(_COLOUR_FLAGS) for word in command.words(options.COMPILE))
        is_terminal = os.isatty(2) and os.environ.get("TERM", "dumb") != "dumb"
        self.colour = ["-fdiagnostics-color=always"] * (is_terminal and not has_chosen)
        self.given_specs = self._given_specs()
        self.targets = self.resolve(
            self.toolchain.default_specs(self.catalog) if self.given_specs is None else self.given_specs
        )
        self.host = self.catalog.host(self.toolchain.machine)

    def _given_specs(self) -> list[Spec] | None:
        """The targets that the command names, by omppd's flag or the compiler's."""
        flags = self.command.words(options.OFFLOAD, options.COMPILE)
        specs = self._listed if self._listed is not None else self.toolchain.specs_in_flags(flags, self.catalog)
        return None if specs is None else [self.catalog.canonical(spec) for spec in specs]

    def resolve(self, specs: Sequence[Spec]) -> list[Target]:
        targets: dict[str, Target] = {}
        for spec in specs:
            target = self.catalog.target(spec, self.toolchain.machine)
            isa = "" if spec.isa else self.toolchain.default_isa(target)
            if isa in self.catalog.traits[spec.name].get("isas", ()):
                target = self.catalog.target(spec._replace(isa=isa), self.toolchain.machine)
            if not target.embedded and not target.triples:
                text = f"no offload compiler is known for the target '{target.label}'"
                raise Refusal(text, f"write {spec}@cpu to run it on the embedded device")
            if targets.setdefault(target.label, target) != target:
                raise Refusal(f"two trait files are both named '{target.name}'", "rename one")
        return list(targets.values())

    def unit(self, source: Argument) -> Unit:
        command = self.command
        flags = [
            pair
            for argument in command.arguments
            if argument.role == options.PREPROCESS
            for pair in _preprocessor_flags(argument)
        ]
        # A C++ driver takes a .c file for C++, unless -x says otherwise.
        is_promoted = self.toolchain.is_cxx_driver and not command.has("-x") and source.value != "-"
        return Unit(
            source=PIPE if is_piped(source) else source.value,
            cxx=source.language.startswith("c++") or is_promoted,
            models=command.models,
            preprocessor_flags=tuple(flags),
            flags=(*command.words(options.COMPILE), *self.colour),
            preprocessed=source.language.endswith("cpp-output") or command.is_on("preprocessed"),
        )

    def say(self, text: str) -> None:
        sys.stderr.buffer.write(encode(text))
        sys.stderr.flush()

    def print(self, text: str) -> None:
        sys.stdout.buffer.write(encode(text))
        sys.stdout.flush()

    def plan(self, job: str, reason: str, command: Sequence[str] = ()) -> None:
        shown = shlex.join(command).replace(self.runner.scratch, "$TMP")
        self.print(f"{job}: {reason}\n" + (f"    {shown}\n" if command else ""))


def is_piped(source: Argument) -> bool:
    """Whether it can be read only once."""
    return source.value in ("-", "/dev/stdin") or (
        os.path.exists(source.value)
        and not os.path.isfile(source.value)
        and not os.path.isdir(source.value)
        and source.value != os.devnull
    )


def _preprocessor_flags(argument: Argument) -> list[tuple[str, str]]:
    if argument.option == "-Wp,":
        return [
            (word[:2], word[2:]) if word[:2] in ("-D", "-U", "-I") and word[2:] else ("-Xpreprocessor", word)
            for word in argument.value.split(",")
        ]
    return (
        [(argument.option, argument.value)] if argument.option in options.TAKES_NEXT_WORD else [(argument.words[0], "")]
    )
