"""A `declare variant` inside a function moves ahead of that function, and a mark keeps it to the rest of its block.

void run(void) {                        #pragma omp declare variant(v) match(…) omppd_block(7)
#pragma omp declare variant(v) …        int f(int);
  int f(int);                           void run(void) {
                                        #pragma omppd block 7
"""

from omppd.openmp.directive import Clause
from omppd.support.diagnostics import reject
from omppd.syntax.bodies.locals import LocalDeclaration, local_declarations
from omppd.syntax.declarators import TAGS, tag_body
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.setting import BLOCK_CLAUSE, BLOCK_MARK


def without_block_directives(unit: Parsed) -> Parsed:
    tokens, edits, moved = unit.tokens, [], set[int]()
    for index in tokens.pragmas:
        directive = tokens.directive(index)
        item = unit.item_at(index) if directive and directive.name == "declare variant" else None
        if not directive or not item or not 0 <= item.body < index or _is_in_local_class(tokens, item, index):
            continue
        prototypes = [found for found in local_declarations(tokens, item) if _declares_only_functions(found)]
        first = next(at for at in range(index, item.last + 1) if tokens.words[at][:1] != "#")
        base = next((found for found in prototypes if found.first == first), None)
        if not base or not directive.argument:
            text = "'declare variant' needs the variant's name in parentheses, and the base's declaration behind it"
            raise reject("bad-selector", text, tokens.location(index))
        while item.owner:
            item = item.owner
        for found in prototypes:
            if directive.argument in found.names and found.first < index and found.first not in moved:
                moved.add(found.first)
                edits += [tokens.before(item.first, _placed(tokens, found)), tokens.blank(found.first, found.stop)]
        marked = directive._replace(clauses=(*directive.clauses, Clause(BLOCK_CLAUSE, str(index))))
        code = f"{tokens.lines.at(tokens.starts[index])}\n{marked}\n{_placed(tokens, base)}"
        edits += [tokens.before(item.first, code), tokens.replace(index, f"{BLOCK_MARK}{index}")]
    return unit.edited(edits)


def _is_in_local_class(tokens: Tokens, function: Item, index: int) -> bool:
    opening = tokens.enclosing[index]
    tags = (at for at in tokens.level(tokens.statement_start[opening], opening) if tokens.words[at] in TAGS)
    return opening != function.body and any(tag_body(tokens, at, opening + 1)[1] == opening for at in tags)


def _declares_only_functions(declaration: LocalDeclaration) -> bool:
    return bool(declaration.parts) and all(part.parameters >= 0 for part in declaration.parts)


def _placed(tokens: Tokens, declaration: LocalDeclaration) -> str:
    marker = tokens.lines.at(tokens.starts[declaration.first])._replace(system=True)
    return f"{marker}\n{tokens.joined(range(declaration.first, declaration.stop + 1))}"
