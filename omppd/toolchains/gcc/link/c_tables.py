"""Tables as C text, for the structures of runtime/tables.h."""

from collections.abc import Iterable, Sequence

from omppd.toolchains.gcc.link.rows import HostTable, Row


def array(declaration: str, items: Iterable[str]) -> str:
    """It ends in a zeroed item, so that it is never empty."""
    return f"{declaration}[] = {{{', '.join([*items, '{0}'])}}};\n"


def _rows(name: str, rows: Sequence[Row], words_each: int) -> str:
    # Hidden, so that a shared library neither exports a unit's table nor finds another library's.
    tables = dict.fromkeys(row.table for row in rows if row.table)
    declarations = [f"extern OMPPD_HIDDEN void *const {table}[];\n" for table in tables]
    items = []
    for position, row in enumerate(rows):
        if row.table:
            items.append(f"{{{row.table} + {row.position * words_each}}}")
        else:
            # libgomp keeps host addresses in a tree, so each entry needs bytes of its own.
            spare = f"{name}_spare_{position}"
            declarations.append(f"static char {spare}[{max(row.size, 1)}] __attribute__((aligned(16)));\n")
            items.append(f"{{0, {spare}, {row.size}ul, {int(row.is_link)}}}")
    return "".join(declarations) + array(f"static const struct omppd_row {name}", items)


def table_definition(name: str, table: HostTable) -> str:
    """Defines `static struct omppd_table NAME`, and an array of rows for each of its three parts:

    static const struct omppd_row NAME_kernels[] = {{omppd_kernels_5f2c91aa + 1}, {0}};
    """
    words = len(table.kernels) + 2 * len(table.variables) + len(table.indirect)
    counts = ", ".join(str(len(rows)) for rows in table)
    return (
        _rows(f"{name}_kernels", table.kernels, 1)
        + _rows(f"{name}_variables", table.variables, 2)
        + _rows(f"{name}_indirect", table.indirect, 1)
        + f"static void *{name}_words[{words + 1}];\n"
        + f"static struct omppd_table {name} = "
        + f"{{{name}_kernels, {name}_variables, {name}_indirect, {counts}, {name}_words}};\n"
    )
