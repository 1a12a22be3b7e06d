"""A compiler's command line, parsed once. Cheap to import: every call comes through here."""

from omppd.driver import options
from omppd.errors import Refusal

_OWN_WITH_VALUE = ("targets", "compiler", "selectors", "allow")
_OWN_SWITCHES = ("plan", "fingerprint")
_STAGES = {"-M": "rules", "-MM": "rules", "-E": "text", "-fsyntax-only": "syntax", "-S": "assembly", "-c": "object"}
_QUERIES = (
    "-###",
    "--version",
    "--help",
    "--target-help",
    "-dumpversion",
    "-dumpfullversion",
    "-dumpmachine",
    "-dumpspecs",
)
_QUERY_FAMILIES = ("-print-", "--print-", "--help=", "-ccc-print-")


class Argument:
    """An option with its value, or an input. `words` keep the user's spelling."""

    __slots__ = ("language", "option", "role", "value", "words")

    def __init__(self, words: list[str], role: str, option: str, value: str = "", language: str = "") -> None:
        self.words = words
        self.role = role
        self.option = option
        self.value = value
        self.language = language  # of a source; empty for an input of the linker

    @property
    def is_c_or_cxx(self) -> bool:
        return self.language in options.C_LANGUAGES


class Command:
    def __init__(self, words: list[str]) -> None:
        expanded = words
        if any(word[:1] == "@" for word in words):
            from omppd.driver.response_files import expand

            expanded = expand(words)
        self.arguments: list[Argument] = []
        self._own: list[tuple[str, str]] = []
        self._is_incomplete = False
        self._parse(expanded)
        self._options = {argument.option for argument in self.arguments}
        hides_own_flags = len(self._own) != sum(word.startswith("--omppd-") for word in words)
        self.passed_through = (
            [word for argument in self.arguments for word in argument.words]
            if hides_own_flags
            else [word for word in words if not word.startswith("--omppd-")]
        )
        self.sources = [argument for argument in self.arguments if argument.language]
        # The earliest stop wins, in whatever order they are given.
        self.stage = next((stage for option, stage in _STAGES.items() if option in self._options), "link")
        if self.stage == "link" and self.sources and all("header" in source.language for source in self.sources):
            self.stage = "object"
        switches = (("omp", "openmp"), ("acc", "openacc"))
        self.models = tuple(model for model, switch in switches if self.is_on(switch))

    def _parse(self, words: list[str]) -> None:
        language, index = "", 0
        while index < len(words):
            word = words[index]
            if word.startswith("--omppd-"):
                self._own.append(_own_flag(word))
                index += 1
                continue
            if word[:1] == "-" and word != "-":
                argument = self._option(words, index)
                language = argument.value.removeprefix("none") if argument.role == options.LANGUAGE else language
            else:
                by_suffix = options.LANGUAGES_BY_SUFFIX.get(word.rpartition(".")[2] if "." in word else "", "")
                piped = "c" if word == "-" and "-E" in words else ""
                argument = Argument([word], options.INPUT, "", word, language or by_suffix or piped)
            self.arguments.append(argument)
            index += len(argument.words)

    def _option(self, words: list[str], index: int) -> Argument:
        word = words[index]
        name, equals, joined = word.partition("=")
        option = options.ALIASES.get(name, word)
        if name in options.ALIASES and equals:
            return Argument([word], options.ROLES.get(option, options.COMPILE), option, joined)
        if option in options.TAKES_NEXT_WORD or word.startswith(options.TAKING_NEXT_WORD):
            self._is_incomplete |= index + 1 == len(words)
            pair = words[index : index + 2]
            return Argument(pair, options.ROLES.get(option, options.COMPILE), option, pair[-1])
        if option not in options.ROLES and word.startswith(options.PREFIXES):
            option = next(prefix for prefix in options.PREFIXES if word.startswith(prefix))
            if option == "-Wp," and word.startswith(("-Wp,-MD,", "-Wp,-MMD,")):
                return Argument([word], options.DEPENDENCY, *word[4:].split(",", 1))
            return Argument([word], options.ROLES[option], option, word[len(option) :])
        return Argument([word], options.ROLES.get(option, options.COMPILE), option)

    def has(self, *wanted: str) -> bool:
        return not self._options.isdisjoint(wanted)

    def values(self, option: str) -> list[str]:
        return [argument.value for argument in self.arguments if argument.option == option]

    def words(self, *roles: str) -> list[str]:
        return [word for argument in self.arguments if argument.role in roles for word in argument.words]

    def is_on(self, switch: str) -> bool:
        """Whether the last of `-fSWITCH`, `-fSWITCH=…` and `-fno-SWITCH` turns it on."""
        for argument in reversed(self.arguments):
            if argument.option.partition("=")[0] in (f"-f{switch}", f"-fno-{switch}"):
                return not argument.option.startswith("-fno-")
        return False

    def own_values(self, flag: str) -> list[str]:
        return [value for name, value in self._own if name == flag]

    @property
    def output(self) -> str | None:
        return next(reversed(self.values("-o")), None)

    @property
    def asks_omppd(self) -> bool:
        return any(name in _OWN_SWITCHES for name, _ in self._own)

    @property
    def is_query(self) -> bool:
        """Whether it builds nothing: it asks the compiler something, or is a mistake for the compiler to report."""
        inputs = [argument for argument in self.arguments if argument.role == options.INPUT]
        has_one_output_for_many = self.stage != "link" and self.output is not None and len(self.sources) > 1
        asks = self.has(*_QUERIES) or any(option.startswith(_QUERY_FAMILIES) for option in self._options)
        return (
            asks or self._is_incomplete or has_one_output_for_many or not (inputs or self.has("-l", "-Wl,", "-Xlinker"))
        )


def _own_flag(word: str) -> tuple[str, str]:
    name, equals, value = word.removeprefix("--omppd-").partition("=")
    if name in _OWN_WITH_VALUE and not value:
        raise Refusal(f"--omppd-{name} needs a value, in the same word: --omppd-{name}=VALUE")
    if name in _OWN_SWITCHES and equals:
        raise Refusal(f"--omppd-{name} takes no value")
    if name not in _OWN_WITH_VALUE + _OWN_SWITCHES:
        from omppd.diagnostics import nearest

        known = [f"--omppd-{flag}" for flag in _OWN_WITH_VALUE + _OWN_SWITCHES]
        raise Refusal(
            f"unknown flag '--omppd-{name}'{nearest(f'--omppd-{name}', known)}", f"omppd has {', '.join(known)}"
        )
    return name, value
