/* Intercepts the routines with which a program asks something of a device, for the parts of the run time that must act
   first. So nothing here starts a driver before the program does. A link has only the parts that it needs. */
#include <stdlib.h>

#include "maps.h"

/* Only their definitions are hidden. gold gives a hidden symbol that nothing defines another address than null. */
#define OPTIONAL __attribute__((weak, visibility("default")))
OPTIONAL void omppd_start_openacc(void);
OPTIONAL void omppd_initialize(int device);
OPTIONAL void **omppd_launch_arguments(int device, void (*kernel)(void *), void **arguments, void **room);
OPTIONAL __typeof__(omppd_may_need_mending) omppd_may_need_mending;
OPTIONAL __typeof__(omppd_mended_maps) omppd_mended_maps;
OPTIONAL __typeof__(omppd_note_region) omppd_note_region;
OPTIONAL __typeof__(omppd_attach_for_region) omppd_attach_for_region;
OPTIONAL __typeof__(omppd_has_attachments) omppd_has_attachments;
OPTIONAL __typeof__(omppd_update) omppd_update;
OPTIONAL __typeof__(__wrap_GOMP_target_end_data) __wrap_GOMP_target_end_data;
OPTIONAL bool omppd_maps_constant(size_t count, void **addresses, unsigned short *kinds);
OPTIONAL void omppd_spare_constants(size_t count, void **addresses, unsigned short *kinds);

int omp_get_default_device(void);
enum { DEFAULT_DEVICE = -1, NO_DEVICE = -2 };

static int prepare(int device) {
  if (device == DEFAULT_DEVICE) device = omp_get_default_device();
  if (omppd_start_openacc) omppd_start_openacc();
  if (omppd_initialize) omppd_initialize(device);
  return device;
}

static struct omppd_maps *mended(int device, enum omppd_construct what, ITEMS, void **depend) {
  return omppd_mended_maps ? omppd_mended_maps(device, what, count, addresses, sizes, kinds, depend) : 0;
}

#define OWN_ITEMS count, addresses, sizes, kinds
#define ITEMS_OF(maps) maps->count, maps->addresses, maps->sizes, maps->kinds

#define LAUNCH int device, void (*kernel)(void *), ITEMS, unsigned flags, void **depend, void **arguments
void __real_GOMP_target_ext(LAUNCH);
OMPPD_HIDDEN _Atomic int omppd_launches_under_way;

__attribute__((noipa)) static void launch(LAUNCH) {
  void *room[OMPPD_ARGUMENT_WORDS] = {0};
  unsigned short own_kinds[count + 1]; /* the caller's may be static */
  int number = prepare(device);
  if (omppd_launch_arguments) arguments = omppd_launch_arguments(number, kernel, arguments, room);
  if (omppd_spare_constants && count)
    omppd_spare_constants(count, addresses, kinds = __builtin_memcpy(own_kinds, kinds, count * sizeof *kinds));
  struct omppd_maps *maps = mended(number, KERNEL, OWN_ITEMS, depend);
  if (maps && maps->has_region) flags &= ~NOWAIT;
  omppd_launches_under_way++;
  if (maps) __real_GOMP_target_ext(device, kernel, ITEMS_OF(maps), flags, depend, arguments);
  else __real_GOMP_target_ext(device, kernel, OWN_ITEMS, flags, depend, arguments);
  omppd_launches_under_way--;
  if (maps && maps->has_region) __wrap_GOMP_target_end_data();
  free(maps);
}

/* Where nothing changes, these end in a jump, so that the embedded device's reports find the construct by its return
   address. */
OMPPD_HIDDEN void __wrap_GOMP_target_ext(LAUNCH) {
  bool may_change = omppd_start_openacc || omppd_initialize || omppd_launch_arguments ||
                    (omppd_maps_constant && omppd_maps_constant(count, addresses, kinds)) ||
                    (omppd_may_need_mending && omppd_may_need_mending(count, kinds));
  if (may_change) return launch(device, kernel, OWN_ITEMS, flags, depend, arguments);
  __real_GOMP_target_ext(device, kernel, OWN_ITEMS, flags, depend, arguments);
}

/* The embedded device redirects the routines that a module imports. One with initializers.c defines these itself, so
   attach_gcc.c says where its calls must go. */
void __real_GOMP_target_data_ext(int, ITEMS), __real_GOMP_target_enter_exit_data(int, ITEMS, unsigned, void **);
OMPPD_HIDDEN __typeof__(__real_GOMP_target_data_ext) *omppd_next_GOMP_target_data_ext;
OMPPD_HIDDEN __typeof__(__real_GOMP_target_enter_exit_data) *omppd_next_GOMP_target_enter_exit_data;
#define NEXT(routine) (omppd_next_##routine ? omppd_next_##routine : __real_##routine)

OMPPD_HIDDEN void omppd_begin_region(int device, ITEMS) { NEXT(GOMP_target_data_ext)(device, OWN_ITEMS); }
OMPPD_HIDDEN void omppd_enter_or_exit(int device, ITEMS, unsigned flags) {
  NEXT(GOMP_target_enter_exit_data)(device, OWN_ITEMS, flags, 0);
}

OMPPD_HIDDEN void __wrap_GOMP_target_data_ext(int device, ITEMS) {
  int number = prepare(device);
  struct omppd_maps *maps = mended(number, DATA_REGION, OWN_ITEMS, 0);
  if (omppd_note_region) omppd_note_region(number, OWN_ITEMS, maps && maps->has_region);
  if (!maps) return omppd_begin_region(device, OWN_ITEMS);
  omppd_begin_region(device, ITEMS_OF(maps));
  omppd_attach_for_region(maps->loose, maps->addresses + maps->count, maps->sizes + maps->count,
                          maps->kinds + maps->count);
  for (size_t i = 0; i < count; i++)
    if ((kinds[i] & KIND_MASK) == USE_DEVICE_POINTER) addresses[i] = maps->addresses[maps->first + i];
  free(maps);
}

OMPPD_HIDDEN void __wrap_GOMP_target_enter_exit_data(int device, ITEMS, unsigned flags, void **depend) {
  struct omppd_maps *maps = mended(prepare(device), flags & EXITS ? EXIT_DATA : ENTER_DATA, OWN_ITEMS, depend);
  if (!maps) return NEXT(GOMP_target_enter_exit_data)(device, OWN_ITEMS, flags, depend);
  NEXT(GOMP_target_enter_exit_data)(device, ITEMS_OF(maps), maps->has_region ? flags & ~NOWAIT : flags, depend);
  if (maps->has_region) __wrap_GOMP_target_end_data();
  free(maps);
}

void __real_GOMP_target_update_ext(int, ITEMS, unsigned, void **);

OMPPD_HIDDEN void __wrap_GOMP_target_update_ext(int device, ITEMS, unsigned flags, void **depend) {
  int number = prepare(device);
  if (omppd_update && omppd_has_attachments() && is_device(number)) omppd_update(number, OWN_ITEMS, depend);
  else __real_GOMP_target_update_ext(device, OWN_ITEMS, flags, depend);
}

/* The others take up to eleven integers and pointers, which are passed on unread. link/linker.py lists them too. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k
#define INTERCEPT(routine, device)                            \
  __attribute__((weak)) long __real_##routine(WORDS);         \
  OMPPD_HIDDEN long __wrap_##routine(WORDS) {                 \
    prepare(device);                                          \
    return __real_##routine(a, b, c, d, e, f, g, h, i, j, k); \
  }

INTERCEPT(omp_get_mapped_ptr, b)
/* These reach no variable of a device's, but they start it. */
INTERCEPT(omp_target_alloc, NO_DEVICE)
INTERCEPT(omp_target_is_present, NO_DEVICE)
INTERCEPT(omp_target_associate_ptr, NO_DEVICE)
INTERCEPT(omp_target_memcpy, NO_DEVICE)
INTERCEPT(omp_target_memcpy_rect, NO_DEVICE)
