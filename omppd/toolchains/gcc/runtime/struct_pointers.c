/* For a kernel that maps some members of `*r`, GCC 12 cannot give `r` its value. build/remedies/member_maps.py makes it
   take that from the item of an empty section, which stands just before the struct's. Only a struct's item gets the
   right address from libgomp, so the struct and its members move up one place:

       r[:0], struct *r, r->m, r->n     ->     struct *r, r->m, r->n, nothing

   The kernel reads none of the members' items. libgomp needs those in the order of their addresses, and GCC 12 sorts them
   only where no pointer leads to the struct. If the function takes the address of `r`, or maps a member of a member,
   each member has a struct's item of its own, and those are joined. */
#include <stddef.h>
#include <string.h>

#include "tables.h"

enum { KIND_MASK = 0xff, ALWAYS = 16, TO_AND_FROM = 3, PLAIN_VALUE = 13, EMPTY_SECTION = 15, STRUCT = 28, ATTACH = 80 };
enum { TO = 1, ATTACH_OR_NULL = 82 };

#define SWAP(one, other) do { __typeof__(one) kept = one; one = other; other = kept; } while (0)

static void sort_members(size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {
  for (size_t sorted = 1; sorted < count; sorted++)
    for (size_t i = sorted; i && (char *)addresses[i] < (char *)addresses[i - 1]; i--) {
      SWAP(addresses[i], addresses[i - 1]);
      SWAP(sizes[i], sizes[i - 1]);
      SWAP(kinds[i], kinds[i - 1]);
    }
}

static void remove_item(size_t item, size_t stop, void **addresses, size_t *sizes, unsigned short *kinds) {
  size_t moved = stop - item - 1;
  memmove(addresses + item, addresses + item + 1, moved * sizeof *addresses);
  memmove(sizes + item, sizes + item + 1, moved * sizeof *sizes);
  memmove(kinds + item, kinds + item + 1, moved * sizeof *kinds);
  sizes[stop - 1] = 0;
  kinds[stop - 1] = PLAIN_VALUE;
}

/* Before the section of a member's member, GCC puts another empty one, and the kernel takes `r` from the last of those.
   So the struct is named there once more, with one member, and the section moves to an item that is `unused`:

       struct *r, r->m.p, unused, r[:0], r->m.p[:n]     ->     struct *r, r->m.p, r->m.p[:n], struct *r, r->m.p */
static void name_struct_again(size_t item, size_t unused, size_t count, void **addresses, size_t *sizes,
                              unsigned short *kinds) {
  for (size_t i = count; i-- > unused;) {
    if (i + 2 >= count || addresses[i] != addresses[item]) continue;
    if ((kinds[i] & KIND_MASK) != EMPTY_SECTION || (kinds[i + 2] & KIND_MASK) != ATTACH) continue;
    addresses[unused] = addresses[i + 1], sizes[unused] = sizes[i + 1], kinds[unused] = kinds[i + 1];
    sizes[i] = 1, kinds[i] = kinds[item];
    addresses[i + 1] = addresses[item + 1], sizes[i + 1] = sizes[item + 1], kinds[i + 1] = kinds[item + 1] & ~KIND_MASK;
    return;
  }
}

/* The kernel may take `r` from such an empty section beside `r[:1]` too. libgomp looks it up before it maps anything, so
   it becomes the whole struct once more. */
static void name_whole_again(size_t item, size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {
  if (item + 2 >= count || (kinds[item + 2] & KIND_MASK) != ATTACH) return;
  for (size_t i = 0; i < item; i++)
    if (addresses[i] == addresses[item] && !(kinds[i] & KIND_MASK & ~(ALWAYS | TO_AND_FROM)) && sizes[i]) {
      sizes[item] = sizes[i], kinds[item] = kinds[i] & ~KIND_MASK;
      return;
    }
}

/* Of the pointer that `item` attaches. That item's size is the offset at which the section starts. */
static int is_empty_section(size_t item, size_t count, void **addresses, size_t *sizes) {
  char *start = *(char **)addresses[item] + sizes[item];
  for (size_t i = 0; i < count; i++)
    if (addresses[i] == start && !sizes[i]) return 1;
  return 0;
}

static int maps_pointer(char *pointer, size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {
  for (size_t i = 0; i < count; i++)
    if (!(kinds[i] & KIND_MASK & ~(ALWAYS | TO_AND_FROM)) && (size_t)(pointer - (char *)addresses[i]) < sizes[i]) return 1;
  return 0;
}

/* For `v[k].p[:n]`, where `v` is a pointer, GCC 12 leaves in a kind of its own, which libgomp reads as an empty `tofrom`. */
static int is_meant_to_attach(size_t item, void **addresses, size_t *sizes, unsigned short *kinds) {
  enum { POINTER_ALIGNMENT = 3 << 8 };
  return item && kinds[item] == (POINTER_ALIGNMENT | TO_AND_FROM) && !sizes[item] && addresses[item] &&
         *(void **)addresses[item] == addresses[item - 1];
}

/* While a pointer is attached, libgomp 12 updates parts of its array wrongly. So a data region, which may hold updates,
   attaches only in an array that it maps itself. An empty section just keeps another array mapped. */
OMPPD_HIDDEN void omppd_attach_elements(size_t count, void **addresses, size_t *sizes, unsigned short *kinds, int is_kernel) {
  for (size_t i = 0; i < count; i++)
    if (is_meant_to_attach(i, addresses, sizes, kinds))
      kinds[i] += (is_kernel || maps_pointer(addresses[i], count, addresses, sizes, kinds) ? ATTACH : EMPTY_SECTION) - TO_AND_FROM;
}

/* libgomp passes over a pointer whose struct it has not mapped yet, and GCC 12 does not put `a` before `a[k].p[:n]`.
   A kernel knows its items by their places, so such a pointer is attached by a new last item. Returns the new count. */
OMPPD_HIDDEN size_t omppd_attach_last(size_t count, void **addresses, size_t *sizes, unsigned short *kinds, int has_end) {
  size_t stop = count;
  for (size_t i = 0, next = 1; i < count; i = next++) {
    if ((kinds[i] & KIND_MASK) != ATTACH) continue;
    if (!maps_pointer(addresses[i], count - next, addresses + next, sizes + next, kinds + next)) continue;
    /* On `enter data`, attaching an empty section may stop libgomp. A null pointer is right as it was copied. */
    if (has_end || !is_empty_section(i, count, addresses, sizes))
      addresses[stop] = addresses[i], sizes[stop] = sizes[i], kinds[stop++] = kinds[i];
    else if (*(void **)addresses[i]) continue;
    sizes[i] = 0, kinds[i] = PLAIN_VALUE;
  }
  return stop;
}

/* For `s.p[:0]`, libgomp 12 stops if `s.p` is null or points to nothing that is mapped. The device gets null instead.
   That is only for a construct with an end of its own: `exit data` could not detach a pointer that was only copied. */
OMPPD_HIDDEN void omppd_allow_empty_sections(size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {
  for (size_t i = 0; i < count; i++) {
    if ((kinds[i] & KIND_MASK) != ATTACH || !is_empty_section(i, count, addresses, sizes)) continue;
    if (*(void **)addresses[i]) kinds[i] += ATTACH_OR_NULL - ATTACH;
    else if (maps_pointer(addresses[i], count, addresses, sizes, kinds))
      sizes[i] = sizeof(void *), kinds[i] += (ALWAYS | TO) - ATTACH;
    else sizes[i] = 0, kinds[i] = PLAIN_VALUE; /* it stays as its struct was copied */
  }
}

/* libgomp stops at a struct of which only some members are mapped already. So where `map(s.n, s.p[:n])` finds `s.n` there,
   the repair's `s.p` is left out again. */
OMPPD_HIDDEN void omppd_drop_late_pointers(int device, size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {
  int omp_target_is_present(const void *, int), omp_get_num_devices(void);
  if (device < 0 || device >= omp_get_num_devices()) return;
  for (size_t i = 0; i < count; i++) {
    if ((kinds[i] & KIND_MASK) != STRUCT) continue;
    int is_there = 0;
    for (size_t member = i + 1; member <= i + sizes[i]; member++) is_there |= omp_target_is_present(addresses[member], device);
    for (size_t member = i + sizes[i]; is_there && member > i; member--) {
      int is_attached = 0;
      for (size_t other = 0; other < count; other++)
        is_attached |= (kinds[other] & KIND_MASK) == ATTACH && addresses[other] == addresses[member];
      if (!is_attached || omp_target_is_present(addresses[member], device)) continue;
      remove_item(member, i + 1 + sizes[i], addresses, sizes, kinds);
      sizes[i]--;
    }
  }
}

OMPPD_HIDDEN void omppd_point_at_structs(size_t count, void **addresses, size_t *sizes, unsigned short *kinds) {
#define IS_STRUCT_AT(item, address) (item < count && (kinds[item] & KIND_MASK) == STRUCT && addresses[item] == address)
  for (size_t i = 0; i < count; i++) {
    if ((kinds[i] & KIND_MASK) == EMPTY_SECTION && IS_STRUCT_AT(i + 1, addresses[i])) {
      size_t stop = i + 1;
      while (IS_STRUCT_AT(stop, addresses[i])) stop += 1 + sizes[stop];
      remove_item(i, stop, addresses, sizes, kinds);
      for (size_t next = i + 1 + sizes[i]; next < stop && IS_STRUCT_AT(next, addresses[i]); next = i + 1 + sizes[i]) {
        sizes[i] += sizes[next];
        remove_item(next, stop, addresses, sizes, kinds);
      }
      name_struct_again(i, stop - 1, count, addresses, sizes, kinds);
    }
    if ((kinds[i] & KIND_MASK) == EMPTY_SECTION) name_whole_again(i, count, addresses, sizes, kinds);
    if ((kinds[i] & KIND_MASK) == STRUCT) sort_members(sizes[i], addresses + i + 1, sizes + i + 1, kinds + i + 1);
  }
}
