/* An ordered set of addresses on the host, for each device and base. A program and its libraries share it. */
#include <pthread.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>

struct place {
  int device;
  char *base, *address, *last;
  char *section; /* for a pointer: where its mapped section starts */
  size_t alignment;
};

struct shared {
  pthread_mutex_t lock;
  void *root;
  _Atomic size_t count, modules;
  _Atomic _Bool was_used;
};

static void clear_shared(struct shared *set) { tdestroy(set->root, free); }

#include "one_per_process.h"
#define places (*shared())

static void *allocated(void *block) {
  if (!block) abort();
  return block;
}

/* Places that overlap are equal, so that a range finds one inside it. */
static int compare_places(const void *first, const void *second) {
  const struct place *one = first, *other = second;
  if (one->device != other->device) return one->device - other->device;
  if (one->base != other->base) return one->base < other->base ? -1 : 1;
  return one->last < other->address ? -1 : one->address > other->last;
}

static void add_place(struct place place) {
  struct place *kept = allocated(malloc(sizeof place));
  place.last = place.address, *kept = place;
  pthread_mutex_lock(&places.lock);
  struct place **found = allocated(tsearch(kept, &places.root, compare_places));
  if (*found == kept) places.count++, places.was_used = 1;
  else **found = place, free(kept);
  pthread_mutex_unlock(&places.lock);
}

static void remove_place(struct place place) {
  pthread_mutex_lock(&places.lock);
  struct place **found = tfind(&place, &places.root, compare_places), *kept = found ? *found : 0;
  if (kept) tdelete(&place, &places.root, compare_places), free(kept), places.count--;
  pthread_mutex_unlock(&places.lock);
}

/* The first from `start` on and before `stop`. Its address is null if there is none. */
static struct place first_place(int device, char *base, char *start, char *stop) {
  struct place range = {device, base, start, stop - 1}, first = {0}, **found;
  if (!places.count) return first;
  pthread_mutex_lock(&places.lock);
  while (range.address <= range.last && (found = tfind(&range, &places.root, compare_places)))
    first = **found, range.last = first.address - 1;
  pthread_mutex_unlock(&places.lock);
  return first;
}

#define EACH_PLACE(place, device, base, start, stop)                                 \
  for (struct place place = first_place(device, base, start, stop); place.address;   \
       place = first_place(device, base, place.address + 1, stop))
