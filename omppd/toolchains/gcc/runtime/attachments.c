/* A copy must pass over the pointers that are attached. Once a mapping has held one, libgomp 12 passes over the wrong
   words of a part of it, rounds the part up to whole words, and at a construct's end passes over none. So omppd makes
   those copies itself. `places` has the pointers that may be attached, and libgomp tells which still are. */
#define _GNU_SOURCE
#include <string.h>

#include "maps.h"
#define SHARED_NUMBER 1
#include "places.h"

enum { WORD = sizeof(void *) };

int omp_target_memcpy(void *, const void *, size_t, size_t, size_t, int, int), omp_get_initial_device(void);
void __real_GOMP_target_end_data(void), __real_GOMP_target_update_ext(int, ITEMS, unsigned, void **);

static void map_briefly(int device, ITEMS) {
  omppd_begin_region(device, count, addresses, sizes, kinds);
  __real_GOMP_target_end_data();
}

/* All at one moment. An address changes if its byte is mapped, or the one before it. */
void omppd_translate(int device, size_t count, void **addresses) {
  size_t sizes[count];
  unsigned short kinds[count];
  for (size_t i = 0; i < count; i++) sizes[i] = 0, kinds[i] = TRANSLATE_IF_PRESENT;
  map_briefly(device, count, addresses, sizes, kinds);
}

char *omppd_device_address(int device, char *address) {
  if (!omp_target_is_present(address, device)) return 0;
  void *translated = address;
  omppd_translate(device, 1, &translated);
  return translated;
}

static void copy(int device, void *on_host, char *on_device, size_t size, int direction) {
  int host = omp_get_initial_device();
  if (size && direction == TO) omp_target_memcpy(on_device, on_host, size, 0, 0, device, host);
  if (size && direction == FROM) omp_target_memcpy(on_host, on_device, size, 0, 0, host, device);
}

void omppd_note_attachment(int device, char *pointer) { add_place((struct place){device, 0, pointer}); }
bool omppd_has_attachments(void) { return places.was_used; }
bool omppd_may_be_attached(int device, char *start, size_t size) {
  return first_place(device, 0, start, start + size).address;
}

/* libgomp does honour an attachment when one word is mapped `always, to`. */
bool omppd_is_attached(int device, char *pointer) {
  char *on_device = omppd_device_address(device, pointer), before[WORD], after[WORD];
  if (!on_device || omppd_device_address(device, pointer + WORD - 1) != on_device + WORD - 1) return false;
  copy(device, before, on_device, WORD, FROM);
  if (!memcmp(before, pointer, WORD)) return false;
  map_briefly(device, 1, &(void *){pointer}, &(size_t){WORD}, &(unsigned short){ALWAYS | TO});
  copy(device, after, on_device, WORD, FROM);
  if (!memcmp(before, after, WORD)) return true;
  copy(device, before, on_device, WORD, TO);
  return false;
}

static bool is_still_attached(struct place place) {
  if (omppd_is_attached(place.device, place.address)) return true;
  remove_place(place);
  return false;
}

/* False if the memory is not all mapped, which libgomp then ignores or reports. */
bool omppd_copy_around_pointers(int device, char *start, size_t size, int direction) {
  char *on_device = size ? omppd_device_address(device, start) : 0, *next = start, *stop = start + size;
  if (!on_device || on_device == start || omppd_device_address(device, stop - 1) != on_device + size - 1) return false;
  EACH_PLACE(place, device, 0, start, stop) {
    if (place.address < next || place.address + WORD > stop || !is_still_attached(place)) continue;
    copy(device, next, on_device + (next - start), place.address - next, direction);
    next = place.address + WORD;
  }
  copy(device, next, on_device + (next - start), stop - next, direction);
  return true;
}

void omppd_update(int device, ITEMS, void **depend) {
  if (depend) GOMP_taskwait_depend(depend);
  for (size_t i = 0; i < count; i++)
    if (!is_data(kinds[i]) || !omppd_copy_around_pointers(device, addresses[i], sizes[i], kinds[i] & DIRECTION))
      __real_GOMP_target_update_ext(device, 1, addresses + i, sizes + i, kinds + i, 0, 0);
}

struct kept { struct kept *next; char *pointer, value[WORD]; };

static struct kept *with_pointer(struct kept *others, char *pointer) {
  struct kept *kept = allocated(malloc(sizeof *kept));
  *kept = (struct kept){others, pointer};
  memcpy(kept->value, pointer, WORD);
  return kept;
}

/* What each open data region will copy back. */
static __thread struct region {
  struct region *outer;
  int device;
  bool ends_outer; /* which omppd has begun for it */
  struct kept *attached;
  size_t count;
  struct { char *start, *stop; } copies[];
} *region;

void omppd_note_region(int device, ITEMS, bool ends_outer) {
  struct region *inner = allocated(malloc(sizeof *inner + count * sizeof *inner->copies));
  *inner = (struct region){region, device, ends_outer};
  for (size_t i = 0; i < count; i++)
    if (is_data(kinds[i]) && kinds[i] & FROM && addresses[i]) {
      inner->copies[inner->count].start = addresses[i];
      inner->copies[inner->count++].stop = (char *)addresses[i] + sizes[i];
    }
  region = inner;
}

/* libgomp's own region would detach these even if their struct had left the device meanwhile. */
void omppd_attach_for_region(ITEMS) {
  for (size_t i = 0; i < count; i++) {
    omppd_enter_or_exit(region->device, 1, addresses + i, sizes + i, kinds + i, 0);
    region->attached = with_pointer(region->attached, addresses[i]);
  }
}

static void detach(int device, struct kept *kept) {
  for (struct kept *next; kept; kept = next) {
    if (omppd_is_attached(device, kept->pointer))
      omppd_enter_or_exit(device, 1, &(void *){kept->pointer}, &(size_t){0}, &(unsigned short){DETACH}, EXITS);
    next = kept->next, free(kept);
  }
}

__attribute__((noipa)) static void end_and_restore(struct kept *kept, bool ends_outer) {
  __real_GOMP_target_end_data();
  for (struct kept *next; kept; kept = next) {
    if (memcmp(kept->pointer, kept->value, WORD)) memcpy(kept->pointer, kept->value, WORD);
    next = kept->next, free(kept);
  }
  if (ends_outer) __wrap_GOMP_target_end_data();
}

__attribute__((noipa)) static struct kept *pointers_left_attached(const struct region *ended) {
  detach(ended->device, ended->attached);
  struct kept *all = 0;
  for (size_t i = 0; i < ended->count; i++)
    EACH_PLACE(place, ended->device, 0, ended->copies[i].start, ended->copies[i].stop - WORD + 1)
      if (is_still_attached(place)) all = with_pointer(all, place.address);
  return all;
}

/* It ends in a jump, so that the embedded device's reports still find the construct by its return address. */
void __wrap_GOMP_target_end_data(void) {
  struct region *ended = region;
  struct kept *kept = ended ? pointers_left_attached(ended) : 0;
  bool ends_outer = ended && ended->ends_outer;
  if (ended) region = ended->outer, free(ended);
  if (kept || ends_outer) return end_and_restore(kept, ends_outer);
  __real_GOMP_target_end_data();
}
