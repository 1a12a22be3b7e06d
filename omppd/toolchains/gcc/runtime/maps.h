/* The items of a construct, as libgomp takes them, and what members.c and attachments.c do to them. */
#include <stdbool.h>
#include <stddef.h>

#include "tables.h"

/* The low byte of an item's kind. The high byte is the logarithm of its alignment. */
enum { ALLOC, TO, FROM, DIRECTION, PLAIN_VALUE = 13, USE_DEVICE_POINTER, EMPTY_SECTION, TRANSLATE_IF_PRESENT };
enum { DELETE = 7, DELETE_EMPTY = 31, ALWAYS = 16, RELEASE = 23, STRUCT = 28, ATTACH = 80, DETACH, ATTACH_OR_NULL };
enum { IMPLICIT = 0x60, KIND_MASK = 0xff, ALIGNMENT_SHIFT = 8 };
enum { NOWAIT = 1, EXITS = 2 };
enum omppd_construct { KERNEL, DATA_REGION, ENTER_DATA, EXIT_DATA };

#define ITEMS size_t count, void **addresses, size_t *sizes, unsigned short *kinds

static inline bool is_data(unsigned short kind) {
  int modifier = kind & KIND_MASK & ~DIRECTION;
  return !modifier || (modifier == ALWAYS && kind & DIRECTION) || modifier == IMPLICIT;
}

/* One block of the heap. */
struct omppd_maps {
  size_t count;
  void **addresses;
  size_t *sizes;
  unsigned short *kinds;
  size_t first;    /* the place of the construct's own first item */
  size_t loose;    /* how many attachments follow the `count` items: a data region's, in structs that it does not map */
  bool has_region; /* that the caller must end, once the construct has run */
};

bool omppd_may_need_mending(size_t count, const unsigned short *kinds);
/* Null if the items are right as they are. */
struct omppd_maps *omppd_mended_maps(int device, enum omppd_construct, ITEMS, void **depend);

void omppd_begin_region(int device, ITEMS);
void omppd_enter_or_exit(int device, ITEMS, unsigned flags);
void omppd_note_region(int device, ITEMS, bool ends_outer);
void omppd_attach_for_region(ITEMS);
void __wrap_GOMP_target_end_data(void);

void omppd_translate(int device, size_t count, void **addresses);
char *omppd_device_address(int device, char *address);
void omppd_note_attachment(int device, char *pointer);
bool omppd_may_be_attached(int device, char *start, size_t size);
bool omppd_has_attachments(void);
bool omppd_is_attached(int device, char *pointer);
bool omppd_copy_around_pointers(int device, char *start, size_t size, int direction);
void omppd_update(int device, ITEMS, void **depend);

int omp_get_num_devices(void), omp_target_is_present(const void *, int);
void GOMP_taskwait_depend(void **);

static inline bool is_device(int device) { return device >= 0 && device < omp_get_num_devices(); }
