/* For a kernel that maps some members of `*r`, GCC 12 cannot give `r` its value. build/remedies/member_maps.py makes it
   take that from the item of an empty section, which stands just before the struct's. Only a struct's item gets the
   right address from libgomp, so the struct and its members move up one place:

       r[:0], struct *r, r->m, r->n     ->     struct *r, r->m, r->n, nothing

   The kernel reads none of the members' items. libgomp needs those in the order of their addresses, and GCC 12 sorts them
   only where no pointer leads to the struct. */
#include <stddef.h>
#include <string.h>

#include "tables.h"

enum { KIND_MASK = 0xff, PLAIN_VALUE = 13, EMPTY_SECTION = 15, STRUCT = 28 };

#define SWAP(one, other) do { __typeof__(one) kept = one; one = other; other = kept; } while (0)

static void sort_members(size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {
  for (size_t sorted = 1; sorted < count; sorted++)
    for (size_t i = sorted; i && (char *)addresses[i] < (char *)addresses[i - 1]; i--) {
      SWAP(addresses[i], addresses[i - 1]);
      SWAP(sizes[i], sizes[i - 1]);
      SWAP(kinds[i], kinds[i - 1]);
    }
}

OMPPD_HIDDEN void omppd_point_at_structs(size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {
  for (size_t i = 0; i < count; i++)
    if ((kinds[i] & KIND_MASK) == STRUCT) sort_members(sizes[i], addresses + i + 1, sizes + i + 1, kinds + i + 1);
  for (size_t i = 0; i + 1 < count; i++) {
    int is_before_struct = (kinds[i + 1] & KIND_MASK) == STRUCT && addresses[i] == addresses[i + 1];
    if ((kinds[i] & KIND_MASK) != EMPTY_SECTION || !is_before_struct) continue;
    size_t moved = 1 + sizes[i + 1];
    memmove(addresses + i, addresses + i + 1, moved * sizeof *addresses);
    memmove(sizes + i, sizes + i + 1, moved * sizeof *sizes);
    memmove(kinds + i, kinds + i + 1, moved * sizeof *kinds);
    i += moved;
    sizes[i] = 0;
    kinds[i] = PLAIN_VALUE;
  }
}
