"""Tables as C text, for the structures of runtime/tables.h."""

from collections.abc import Iterable, Sequence

from omppd.toolchains.gcc.host_tables import HostTable, Row


def declarations(rows: Iterable[Row]) -> str:
    """Hidden, so that a shared library neither exports a unit's table nor finds another library's."""
    return "".join(
        f"extern OMPPD_HIDDEN void *const {table}[];\n" for table in dict.fromkeys(row.table for row in rows) if table
    )


def _rows(name: str, rows: Sequence[Row], words_each: int) -> str:
    spares, entries = [], []
    for position, row in enumerate(rows):
        teams = "OMPPD_AS_THE_HOST_ASKS" if row.teams is None else row.teams
        if row.table:
            entries.append(f"{{{row.table} + {row.position * words_each}, 0, 0, 0, {teams}}}")
        else:
            # libgomp keeps host addresses in a tree, so each entry needs bytes of its own.
            spares.append(f"static char {name}_spare_{position}[{max(row.size, 1)}] __attribute__((aligned(16)));\n")
            entries.append(f"{{0, {name}_spare_{position}, {row.size}ul, {int(row.is_link)}, {teams}}}")
    return "".join(spares) + f"static const struct omppd_row {name}[] = {{{', '.join([*entries, '{0}'])}}};\n"


def table_definition(name: str, table: HostTable) -> str:
    """Defines `static struct omppd_table NAME`."""
    words = len(table.kernels) + 2 * len(table.variables) + len(table.indirect)
    return (
        declarations([*table.kernels, *table.variables, *table.indirect])
        + _rows(f"{name}_kernels", table.kernels, 1)
        + _rows(f"{name}_variables", table.variables, 2)
        + _rows(f"{name}_indirect", table.indirect, 1)
        + f"static void *{name}_words[{words + 1}];\n"
        + f"static struct omppd_table {name} = {{{name}_kernels, {name}_variables, {name}_indirect,"
        + f" {len(table.kernels)}, {len(table.variables)}, {len(table.indirect)}, {name}_words, {{0}}}};\n"
    )
