"""Tests of `target_device` traits. Each pass knows its own answer, so the host asks the device with a tiny kernel."""

from omppd.openmp.matching import Context, property_verdicts
from omppd.openmp.model import Selector, Trait
from omppd.support.diagnostics import Location, reject
from omppd.support.text import Marker, digest

_DECLARATIONS = """\
extern int omppd_default_device(void) __asm__("omp_get_default_device");
extern int omppd_device_count(void) __asm__("omp_get_num_devices");
extern int omppd_on_host(void) __asm__("omp_is_initial_device");
"""
# The first devices' answers are kept, as 1 for no and 2 for yes, so that a call costs no launch.
_QUESTION = """\
__attribute__((unused)) static int {name}(int device) {{
  static int known[64];
  int fits = 0;
  if (device == -1) device = omppd_device_count();
  if (device < 0 || device > omppd_device_count()) return 0;
  if (device < 64 && (fits = __atomic_load_n(&known[device], 0))) return fits - 1;
#pragma omp target device(device) map(from: fits)
  fits = {answer};
  if (device < 64) __atomic_store_n(&known[device], fits + 1, 0);
  return fits;
}}
"""


def _question(traits: tuple[Trait, ...], location: Location) -> Selector:
    if any(trait.name == "uid" for trait in traits):
        raise reject("unsupported", "omppd cannot test a device's uid", location, "use kind, arch or isa")
    return Selector(trait for trait in traits if trait.name != "device_num")


class RunTimeTests:
    def __init__(self, context: Context, asked: dict[str, Selector]) -> None:
        """`asked` is shared by a unit's passes, the host's first: every device must answer the host's questions."""
        self._context = context
        self._asked = asked
        self._is_used = False

    def _answer(self, question: Selector) -> int:
        return int(all(verdict for trait in question for verdict in property_verdicts(trait, self._context)))

    def holds_here(self, traits: tuple[Trait, ...], location: Location) -> bool:
        """In a kernel, the target device is the one that runs it."""
        return bool(self._answer(_question(traits, location)))

    def on_host(self) -> str:
        """A test that the compiler cannot fold, so that a device pass keeps the kernels of every branch."""
        self._is_used = True
        return "omppd_on_host()"

    def test(self, traits: tuple[Trait, ...], location: Location) -> str:
        question = _question(traits, location)
        self._is_used = True
        if not self._context.target.is_host:
            return f"{self.on_host()} != {self._answer(question)}"
        name = f"omppd_device_fits_{digest(question).hex()[:8]}"
        self._asked[name] = question
        number = next((trait.properties[0] for trait in traits if trait.name == "device_num"), "")
        return f"{name}({number or 'omppd_default_device()'})"

    def declarations(self) -> str:
        """Enough for a text that is only examined."""
        return _DECLARATIONS + "".join(f"int {name}(int);\n" for name in self._asked)

    def definitions(self) -> str:
        if not self._is_used and not self._asked:
            return ""
        start = f"{Marker(1, '<target_device>', system=True)}\n"
        questions = (_QUESTION.format(name=name, answer=self._answer(asked)) for name, asked in self._asked.items())
        return start + _DECLARATIONS + "".join(start + question for question in questions)
