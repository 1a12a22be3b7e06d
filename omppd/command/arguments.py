"""A compiler's command line, parsed once. Cheap to import: every call comes through here."""

import os
import stat

from omppd.command import options
from omppd.support.errors import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from omppd.command.properties import Property

_OWN = "--omppd-"
_OWN_WITH_VALUE = ("targets", "compiler", "selectors", "allow")
_OWN_QUESTIONS = ("plan", "fingerprint")
_OWN_SWITCHES = (*_OWN_QUESTIONS, "finish", "no-shortcuts", "sanitize")
# Where the compiler stops. If a command has several of these, the one that comes first here wins.
_STAGES = {
    **{"-M": "rules", "-MM": "rules", "-E": "text", "--precompile": "interface", "-fsyntax-only": "syntax"},
    **{"--analyze": "analysis", "-emit-ast": "analysis", "-S": "assembly", "-c": "object"},
}
_SIDES = {"--offload-device-only": "device", "--offload-host-only": "host", "--offload-host-device": ""}
_MODELS = {"omp": "openmp", "acc": "openacc"}
_CARRIERS = ("-Wp,", "-Xpreprocessor")
# The preprocessor's own spellings, in which -MD is followed by its file.
_HANDED_ON_WITH_VALUE = ("-MD", "-MMD", "-MF", "-MT", "-MQ", "-dependency-file")


class Argument:
    """An option with its value, or an input. `words` keep the user's spelling."""

    __slots__ = ("is_language_given", "language", "option", "role", "value", "words")

    def __init__(self, words: list[str], role: str, option: str, value: str = "", language: str = "") -> None:
        self.words = words
        self.role = role
        self.option = option
        self.value = value
        self.language = language  # of a source; empty for an input of the linker
        self.is_language_given = False  # by -x

    @property
    def is_c_or_cxx(self) -> bool:
        return self.language in options.C_LANGUAGES

    @property
    def may_need_passes(self) -> bool:
        """Clang can make a module's object from its interface file."""
        return self.is_c_or_cxx or self.language == "pcm"

    @property
    def is_header(self) -> bool:
        return self.language.endswith("header")

    @property
    def is_piped(self) -> bool:
        """Whether it is a source that can be read only once."""
        if self.value in ("-", "/dev/stdin"):
            return True
        try:
            return stat.S_ISFIFO(os.stat(self.value).st_mode)
        except OSError:
            return False

    @property
    def is_md_for_driver(self) -> bool:
        """Clang's driver takes such a `-Wp,` for itself. It reads one word after the first, or else none."""
        return self.option == "-Wp," and self.value.partition(",")[0] in ("-MD", "-MMD")

    def has(self, properties: "Iterable[Property]") -> bool:
        return any(wanted.holds_for(self.option, self.value) for wanted in properties)


class Flags:
    """Some arguments of a command, in their order. An option and its value are kept or dropped together.

    Iterating gives the words, so that `[driver, *flags]` is a command.
    """

    def __init__(self, arguments: "Iterable[Argument]" = ()) -> None:
        self.arguments = tuple(arguments)

    def __iter__(self) -> "Iterator[str]":
        return (word for argument in self.arguments for word in argument.words)

    def __bool__(self) -> bool:
        return bool(self.arguments)

    def has(self, *wanted: str) -> bool:
        return any(argument.option in wanted for argument in self.arguments)

    def only(self, *properties: "Property") -> "Flags":
        return Flags(argument for argument in self.arguments if argument.has(properties))

    def without(self, *properties: "Property") -> "Flags":
        return Flags(argument for argument in self.arguments if not argument.has(properties))

    def plus(self, *words: str) -> "Flags":
        return Flags([*self.arguments, *Command(list(words)).arguments])

    def is_on(self, switch: str) -> bool:
        """Whether the last of `-fSWITCH`, `-fSWITCH=…` and `-fno-SWITCH` turns it on."""
        spellings = (f"-f{switch}", f"-fno-{switch}")
        for argument in reversed(self.arguments):
            if argument.option.partition("=")[0] in spellings:
                return not argument.option.startswith("-fno-")
        return False


class Command:
    def __init__(self, words: list[str]) -> None:
        expanded = words
        if any(word[:1] == "@" for word in words):
            from omppd.command.response_files import expand

            expanded = expand(words)
        self.arguments: list[Argument] = []
        self.own_words: list[str] = []
        self._own: list[tuple[str, str]] = []
        self._is_incomplete = False
        self._parse(expanded)
        # What `-Wp,` and `-Xpreprocessor` hand on: the options for a dependency file, and the other words.
        self.handed_on_rules, self._handed_on = _sort_handed_on(self.arguments)
        self._options = {argument.option for argument in (*self.arguments, *self.handed_on_rules)}
        # The command for the compiler. It keeps its response files, without which it may be too long, unless one of
        # them holds a flag of omppd's.
        if self.own_words == [word for word in words if word.startswith(_OWN)]:
            self.passed_through = [word for word in words if not word.startswith(_OWN)]
        else:
            self.passed_through = [word for argument in self.arguments for word in argument.words]
        self.sources = [argument for argument in self.arguments if argument.language]
        self.stage = next((stage for option, stage in _STAGES.items() if option in self._options), "link")
        # Whose code alone Clang is to write: "host", "device", or empty for everyone's.
        self.side = next((_SIDES[each.option] for each in reversed(self.arguments) if each.option in _SIDES), "")
        links_nothing = self.side == "device" or all(source.is_header for source in self.sources)
        if self.stage == "link" and self.sources and links_nothing:
            self.stage = "object"
        self.models = tuple(model for model, switch in _MODELS.items() if Flags(self.arguments).is_on(switch))

    def _parse(self, words: list[str]) -> None:
        language, index = "", 0
        while index < len(words):
            word = words[index]
            if word.startswith(_OWN):
                self._own.append(_own_flag(word))
                self.own_words.append(word)
                index += 1
                continue
            if word[:1] == "-" and word != "-":
                argument = self._option(words[index : index + 4])
                if argument.role == options.LANGUAGE:
                    language = "" if argument.value == "none" else argument.value
            else:
                argument = Argument([word], options.INPUT, "", word, language or _implied_language(word, words))
                argument.is_language_given = bool(language)
            self.arguments.append(argument)
            index += len(argument.words)

    def _option(self, words: list[str]) -> Argument:
        """The option that starts `words`, with the following words that belong to it."""
        word = words[0]
        name, equals, joined = word.partition("=")
        option = options.ALIASES.get(name, word)
        role = options.ROLES.get(option, options.COMPILE)
        if name in options.ALIASES and equals:
            return Argument([word], role, option, joined)
        # CMake names a precompiled header so: -Xclang -include-pch -Xclang FILE -Xclang -include -Xclang HEADER.
        if len(words) == 4 and words[::2] == ["-Xclang", "-Xclang"] and words[1] in ("-include", "-include-pch"):
            return Argument(words, options.PREPROCESS, words[1], words[3])
        if option in options.TAKES_NEXT_WORD or word.startswith(options.TAKING_NEXT_WORD):
            self._is_incomplete |= len(words) == 1
            if word.startswith(options.FOR_SOME_PASSES) and Command(words[1:2]).flags(options.PREPROCESS):
                role = options.PREPROCESS
            return Argument(words[:2], role, option, words[1] if len(words) > 1 else "")
        if option not in options.ROLES and word.startswith(options.PREFIXES):
            option = next(prefix for prefix in options.PREFIXES if word.startswith(prefix))
            return Argument([word], options.ROLES[option], option, word[len(option) :])
        return Argument([word], role, option)

    def has(self, *wanted: str) -> bool:
        return not self._options.isdisjoint(wanted)

    def has_family(self, *prefixes: str) -> bool:
        return any(option.startswith(prefixes) for option in self._options)

    def values(self, option: str) -> list[str]:
        return [argument.value for argument in self.arguments if argument.option == option]

    @property
    def search_folders(self) -> list[str]:
        """Those for headers."""
        return [folder for option in options.SEARCH_OPTIONS for folder in self.values(option)]

    def flags(self, *roles: str) -> Flags:
        return Flags(argument for argument in self.arguments if argument.role in roles)

    def words(self, *roles: str) -> list[str]:
        return list(self.flags(*roles))

    def own_values(self, flag: str) -> list[str]:
        return [value for name, value in self._own if name == flag]

    def preprocessor_flags(self, driver_takes_md: bool = False) -> tuple[tuple[str, str], ...]:
        """Each as an option and its value. What `-Wp,` and `-Xpreprocessor` hand on comes last, as in the compiler."""
        flags = []
        for argument in self.arguments:
            if argument.role == options.PREPROCESS and argument.option not in _CARRIERS:
                takes_value = argument.option in options.TAKES_NEXT_WORD or len(argument.words) > 1
                flags.append((argument.option, argument.value) if takes_value else (argument.words[0], ""))
        passed = [each for each in self.arguments if not (driver_takes_md and each.is_md_for_driver)]
        for argument in Command(_sort_handed_on(passed)[1]).arguments:
            if argument.role == options.PREPROCESS and argument.option in options.TAKES_NEXT_WORD:
                flags.append((argument.option, argument.value))
            else:
                flags += [("-Xpreprocessor", word) for word in argument.words]
        return tuple(flags)

    def preprocessor_words(self) -> list[str]:
        """In the user's spelling, but with nothing that asks for a dependency file."""
        direct = Flags(each for each in self.flags(options.PREPROCESS).arguments if each.option not in _CARRIERS)
        return [*direct, *(word for handed_on in self._handed_on for word in ("-Xpreprocessor", handed_on))]

    def is_preprocessed(self, source: Argument) -> bool:
        return source.language.endswith("cpp-output") or Flags(self.arguments).is_on("preprocessed")

    def colour_flags(self) -> list[str]:
        """omppd collects the compiler's messages, so the compiler cannot see for itself that they go to a terminal."""
        is_terminal = os.isatty(2) and os.environ.get("TERM", "dumb") != "dumb"
        is_declined = os.environ.get("GCC_COLORS") == "" or bool(os.environ.get("NO_COLOR"))
        choices = [argument.option for argument in self.arguments if argument.option.startswith(options.COLOUR)]
        is_automatic = not choices or choices[-1] == "-fdiagnostics-color=auto"
        return ["-fdiagnostics-color=always"] if is_terminal and is_automatic and not is_declined else []

    @property
    def output(self) -> str | None:
        return next(reversed(self.values("-o")), None)

    @property
    def wants_other_output(self) -> bool:
        """Whether it asks Clang for something else than an object or assembly with every target's code."""
        if self.stage in ("object", "assembly"):
            return bool(self.side) or self.has("-emit-llvm")
        return self.stage == "analysis" or (self.stage == "text" and bool(self.side))

    @property
    def uses_modules(self) -> bool:
        """Whether its sources can be C++20 modules or import any."""
        flags = Flags(self.arguments)
        is_interface = any(source.language.startswith(("c++-module", "pcm")) for source in self.sources)
        names_files = self.has("-fmodule-file=", "-fprebuilt-module-path=", "-fmodule-mapper=")
        return is_interface or names_files or flags.is_on("modules-ts") or flags.is_on("modules")

    @property
    def precompiles_header(self) -> bool:
        """A header unit is another matter, which only its importers judge."""
        is_header_unit = self.has("-fmodules-ts") or self.has_family("-fmodule-header")
        headers = [source for source in self.sources if source.language in ("header", "c-header", "c++-header")]
        return self.stage == "object" and bool(headers) and not is_header_unit

    @property
    def has_structured_diagnostics(self) -> bool:
        formats = self.values("-fdiagnostics-format=")
        return bool(formats) and formats[-1] in ("json", "json-stderr", "sarif", "sarif-stderr")

    @property
    def only_plans(self) -> bool:
        return bool(self.own_values("plan"))

    @property
    def sanitizes(self) -> bool:
        return bool(self.own_values("sanitize"))

    @property
    def takes_shortcuts(self) -> bool:
        return not self.own_values("no-shortcuts")

    @property
    def asks_omppd(self) -> bool:
        return any(name in _OWN_QUESTIONS for name, _ in self._own)

    @property
    def is_query(self) -> bool:
        """Whether it builds nothing: it asks the compiler something, or is a mistake for the compiler to report."""
        asks = self.has(*options.QUERIES) or self.has_family(*options.QUERY_FAMILIES)
        has_inputs = bool(self.words(options.INPUT)) or self.has("-l", "-Wl,", "-Xlinker")
        has_one_output_for_many = self.stage not in ("link", "syntax") and self.output and len(self.sources) > 1
        return asks or self._is_incomplete or bool(has_one_output_for_many) or not has_inputs


def _sort_handed_on(arguments: list[Argument]) -> tuple[list[Argument], list[str]]:
    words = [
        word
        for carrier in arguments
        if carrier.option in _CARRIERS
        for word in (carrier.value.split(",") if carrier.option == "-Wp," else [carrier.value])
    ]
    rules, others, remaining = [], [], iter(words)
    for word in remaining:
        if word in _HANDED_ON_WITH_VALUE:
            option, value = word, next(remaining, "")
        elif word.startswith(("-MF", "-MT", "-MQ", "-MP", "-MG")):
            option, value = word[:3], word[3:]
        else:
            others.append(word)
            continue
        if option == "-dependency-file":
            option = "-MD" if "-sys-header-deps" in words else "-MMD"
        rules.append(Argument([option, value] if value else [option], options.DEPENDENCY, option, value))
    return rules, others


def _implied_language(path: str, words: list[str]) -> str:
    if path == "-":
        return "c" if any(word in ("-E", "-M", "-MM") for word in words) else ""
    return options.LANGUAGES_BY_SUFFIX.get(path.rpartition(".")[2], "") if "." in path else ""


def _own_flag(word: str) -> tuple[str, str]:
    name, equals, value = word.removeprefix(_OWN).partition("=")
    if name in _OWN_WITH_VALUE and not value:
        raise Refusal(f"{_OWN}{name} needs a value, in the same word: {_OWN}{name}=VALUE")
    if name in _OWN_SWITCHES and equals:
        raise Refusal(f"{_OWN}{name} takes no value")
    if name not in _OWN_WITH_VALUE + _OWN_SWITCHES:
        from omppd.support.diagnostics import nearest

        known = [_OWN + flag for flag in _OWN_WITH_VALUE + _OWN_SWITCHES]
        raise Refusal(f"unknown flag '{_OWN}{name}'{nearest(_OWN + name, known)}", f"omppd has {', '.join(known)}")
    return name, value
