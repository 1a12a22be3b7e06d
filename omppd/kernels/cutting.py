"""The edits that leave of a text what a device pass needs."""

from omppd.kernels.reach import Need, Reach, variables_of
from omppd.kernels.sites import Site, declare_for_device
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed
from omppd.text import Edit

_THREAD_LOCAL = {"_Thread_local", "thread_local", "__thread"}


def stub_marker(function: str) -> str:
    """A symbol that nothing defines. Device code needs it only if it calls a function that lost its body."""
    return f"omppd_cut_{function if function.isidentifier() else function.encode().hex()}_body"


class Cutting:
    def __init__(self, unit: Parsed, sites: list[Site], reach: Reach) -> None:
        self._unit = unit
        self._tokens = unit.tokens
        self._reach = reach
        self._in_kernels = {word for site in sites for word in unit.tokens.mentions(site.token, site.last)}
        self.edits: list[Edit] = []
        self.stubs: set[str] = set()  # functions whose bodies are replaced
        self.left_out: set[str] = set()  # and those that are gone, or only declared
        for item in unit.all_items:
            if not item.owner or reach.is_kept(item.owner):
                self._cut(item)

    def _cut(self, item: Item) -> None:
        reach, tokens = self._reach, self._tokens
        if item in reach.launchers and item.body >= 0 and not self._is_in_class_template(item):
            self._add_attribute(item, "used")
        if item in reach.slices:
            self._slice(item)
        elif not reach.is_kept(item):
            self.edits.append(tokens.blank(item.first, item.last))
            self.left_out.update([item.name] if item.body >= 0 else [])
        elif item.body >= 0 and not reach.keeps_body(item):
            self.edits.append(self._without_body(item))
        elif reach.needs[item] >= Need.LIKELY and (names := self._device_copies(item)):
            self.edits.append(tokens.behind(item.last, declare_for_device(names, tokens.models)))

    def _is_in_class_template(self, item: Item) -> bool:
        """`used` would instantiate such a member with its class."""
        return item.is_template and (item.is_qualified or self._tokens.words[item.head] != "template")

    def _add_attribute(self, item: Item, name: str) -> None:
        # On a line of a system header, an attribute that the compiler does not know draws no warning.
        start = self._tokens.starts[item.start]
        marker = self._tokens.lines.at(start)
        self.edits.append(Edit(start, start, f"\n{marker._replace(system=True)}\n__attribute__(({name}))\n{marker}\n"))

    def _slice(self, item: Item) -> None:
        tokens, sliced = self._tokens, self._reach.slices[item]
        self.edits += [*sliced.edits, tokens.before(item.last, self._stub(item))]
        if item in self._reach.stripped_heads:
            self._strip_head(item, sliced.used_parameters())

    def _strip_head(self, item: Item, parameters: list[tuple[int, int]]) -> None:
        tokens = self._tokens
        # Without its parameters, it could clash with an overload or with a declaration that stays.
        name = f"{item.name}_{tokens.location(item.name_at).line}" if item in self._reach.absent.items else item.name
        position, glue = item.start, f"static void {name}("
        for first, last in parameters:
            self.edits.append(tokens.blank(position, first - 1, glue))
            position, glue = last + 1, ","
        self.edits.append(tokens.blank(position, item.body - 1, ")" if parameters else f"{glue}void)"))

    def _stub(self, item: Item) -> str:
        self.stubs.add(item.name)
        # A compiler that saw that it never returns would drop the kernels behind its calls.
        self._add_attribute(item, "noipa")
        marker = stub_marker(item.name)
        return f'{{ extern void {marker}(void) __asm__("{marker}"); {marker}(); }} __builtin_trap();'

    def _without_body(self, item: Item) -> Edit:
        tokens, words = self._tokens, self._tokens.words
        head = tokens.level(tokens.after(item.parameters), item.body)
        # A constructor's initializers, and the `try` of a function, go with the body.
        first = next((index for index in head if tokens.cxx and words[index] in (":", "try")), item.body)
        if self._must_be_defined(item) and first == item.body:
            return tokens.blank(first, item.last, f"{{ {self._stub(item)} }}")
        self.left_out.add(item.name)
        return tokens.blank(item.first, item.last) if item.is_qualified else tokens.blank(first, item.last, ";")

    def _must_be_defined(self, item: Item) -> bool:
        if self._tokens.cxx:
            is_constructor = item.name in (*item.scope[-1:], self._tokens.words[item.name_at - 2])
            return self._reach.cannot_compile(item) and not is_constructor
        is_old_style = self._tokens.words[item.body - 1] == ";"
        return "static" in item.specifiers or item.is_inline or is_old_style or self._reach.needs[item] is Need.LIKELY

    def _device_copies(self, item: Item) -> list[str]:
        """No kernel can map a variable that the host lacks, or one that only a called function reads."""
        declared, host_names = self._reach.declared, self._reach.absent.host_names
        if item in declared.items or item.is_qualified or item.specifiers & _THREAD_LOCAL:
            return []
        is_table = bool(item.specifiers & {"const", "constexpr"}) and "{" in self._tokens.words[item.start : item.last]
        return [
            name
            for name in variables_of(self._unit, item)
            if name not in declared.names and (name not in host_names or (is_table and name not in self._in_kernels))
        ]
