/* A host table, gathered from the units' tables in the order of one image. */
#include "tables.h"

static void **copy_addresses(void **word, const struct omppd_row *rows, unsigned long count) {
  for (unsigned long i = 0; i < count; i++) *word++ = rows[i].entry ? rows[i].entry[0] : rows[i].spare;
  return word;
}

void *omppd_fill(struct omppd_table *table) {
  void **word = table->bounds[0] = table->words;
  word = table->bounds[1] = table->bounds[2] = copy_addresses(word, table->kernels, table->kernel_count);
  for (unsigned long i = 0; i < table->variable_count; i++) {
    const struct omppd_row *row = &table->variables[i];
    *word++ = row->entry ? row->entry[0] : row->spare;
    *word++ = row->entry ? row->entry[1] : (void *)(row->size | (row->is_link ? OMPPD_LINK_BIT : 0));
  }
  table->bounds[3] = table->bounds[4] = word;
  table->bounds[5] = copy_addresses(word, table->indirect, table->indirect_count);
  return table->bounds;
}
