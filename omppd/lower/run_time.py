"""Tests of `target_device` traits. Each pass knows its own answer, so the host asks the device with a tiny kernel."""

from omppd.diagnostics import Location, reject
from omppd.selector.matching import Context, property_verdicts
from omppd.selector.model import Selector, Trait
from omppd.text import Marker, digest

_DECLARATIONS = """\
extern int omppd_default_device(void) __asm__("omp_get_default_device");
extern int omppd_device_count(void) __asm__("omp_get_num_devices");
extern int omppd_on_host(void) __asm__("omp_is_initial_device");
"""
_QUESTION = """\
__attribute__((unused)) static int {name}(int device) {{
  int fits = 0;
  if (device < -1 || device > omppd_device_count()) return 0;
#pragma omp target device(device < 0 ? omppd_device_count() : device) map(from: fits)
  fits = {answer};
  return fits;
}}
"""


class RunTimeTests:
    def __init__(self, context: Context, asked: dict[str, Selector]) -> None:
        """`asked` is shared by a unit's passes, the host's first: every device must answer the host's questions."""
        self._context = context
        self._asked = asked
        self._is_used = False

    def _answer(self, traits: Selector) -> int:
        return int(all(verdict for trait in traits for verdict in property_verdicts(trait, self._context)))

    def test(self, traits: tuple[Trait, ...], in_kernel: bool, location: Location) -> str:
        if any(trait.name == "uid" for trait in traits):
            raise reject("unsupported", "omppd cannot test a device's uid", location, "use kind, arch or isa")
        number = next((trait.properties[0] for trait in traits if trait.name == "device_num"), "")
        question = Selector(trait for trait in traits if trait.name != "device_num")
        if in_kernel:
            return str(self._answer(question))
        self._is_used = True
        if not self._context.target.is_host:
            # On the device this is the answer. The compiler cannot fold it, so the kernels of every branch stay.
            return f"(omppd_on_host() != {self._answer(question)})"
        name = f"omppd_device_fits_{digest(question).hex()[:8]}"
        self._asked[name] = question
        return f"{name}({number or 'omppd_default_device()'})"

    def definitions(self) -> str:
        if not self._is_used and not self._asked:
            return ""
        start = f"{Marker(1, '<target_device>', system=True)}\n"
        questions = (_QUESTION.format(name=name, answer=self._answer(asked)) for name, asked in self._asked.items())
        return start + _DECLARATIONS + "".join(start + question for question in questions)
