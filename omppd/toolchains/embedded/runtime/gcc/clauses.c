/* GCC passes no names to libgomp. The link gives each module a table of them, with a line for each construct:

     row of its kernel, or -1 <tab> FILE:LINE <tab> first item <tab> second item ...        */
#include "plugin.h"

static int row_of(const struct omppd_table *table, const void *kernel) {
  for (unsigned long row = 0; kernel && row < table->kernel_count; row++)
    if (table->words[row] == kernel) return row;
  return -1;
}

static const char *without_folder(const char *place) { return strrchr(place, '/') ? strrchr(place, '/') + 1 : place; }

void describe_origin(const struct origin *origin, struct description *description) {
  const struct omppd_embedded *module = module_at(origin->kernel ? origin->kernel : origin->caller);
  if (!module || origin->what == DEVICE_ROUTINE || origin->what == EXIT_DATA) return;
  int row = row_of(module->table, origin->kernel), matches = 0;
  struct description found = {"", ""};
  char *table = strdup(module->common.clauses), *rest = table;
  for (char *fields; (fields = strsep(&rest, "\n")) && *fields;) {
    bool is_same_row = atoi(strsep(&fields, "\t")) == row;
    const char *place = strsep(&fields, "\t"), *name = "";
    int count = 0;
    for (const char *item; (item = strsep(&fields, "\t")); count++)
      if (count == origin->position) name = item;
    /* Without -g, a data construct can be told only by how many items it has. */
    bool is_same_place = !*description->place || !strcmp(without_folder(description->place), without_folder(place));
    if (!is_same_row || (row < 0 && (!is_same_place || count != origin->count))) continue;
    if (matches && !strcmp(found.place, place)) continue;
    matches++;
    snprintf(found.place, TEXT_LIMIT, "%s", place);
    snprintf(found.name, TEXT_LIMIT, "%s", count == origin->count ? name : "");
  }
  free(table);
  if (matches != 1) return;
  if (strcmp(without_folder(description->place), without_folder(found.place))) strcpy(description->place, found.place);
  strcpy(description->name, found.name);
}
