#include "internal.h"

static const char *key_of(const struct table *table, const struct block *block) {
  return *(char *const *)((const char *)block + table->key);
}

size_t table_rank(const struct table *table, const void *address) {
  size_t low = 0, high = table->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (key_of(table, table->blocks[middle]) <= (const char *)address) low = middle + 1;
    else high = middle;
  }
  return low;
}

void table_add(struct table *table, struct block *block) {
  if (table->count == table->capacity) {
    table->capacity = 2 * table->capacity + 64;
    table->blocks = realloc(table->blocks, table->capacity * sizeof *table->blocks);
    if (!table->blocks) fail("cannot record a block of the embedded device", strerror(errno));
  }
  size_t rank = table_rank(table, key_of(table, block));
  memmove(table->blocks + rank + 1, table->blocks + rank, (table->count++ - rank) * sizeof *table->blocks);
  table->blocks[rank] = block;
}

void table_remove(struct table *table, struct block *block) {
  size_t index = table_rank(table, key_of(table, block)) - 1;
  while (table->blocks[index] != block) index--;
  memmove(table->blocks + index, table->blocks + index + 1, (--table->count - index) * sizeof *table->blocks);
}
