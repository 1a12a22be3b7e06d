/* libgomp packs all of a construct's data into one block, where an overrun of one item lands in the next. So these
   routines stand in for its own, and first map each item by itself, in a data region around the construct. */
#include "plugin.h"

#include <stdarg.h>

/* The low byte of an item's kind. The high byte is the logarithm of its alignment. */
enum {
  DIRECTION = 3,
  ALWAYS = 0x10,
  IMPLICIT = 0x60,
  FORCE = 0x80,
  FIRSTPRIVATE = 12,
  BY_VALUE = 13,
  ZERO_LENGTH = 15,
  STRUCT = 28,
  UNORDERED_STRUCT = 60,
};
enum { DEFAULT_DEVICE = -1, NOWAIT = 1, EXITS = 2, LIBGOMP_ALIGNMENT = sizeof(void *) };

#define CLAUSES size_t count, void **addresses, size_t *sizes, unsigned short *kinds
#define CALLER ((char *)__builtin_return_address(0) - 1)

static struct {
  void (*GOMP_target_ext)(int, void *, CLAUSES, unsigned, void **, void **);
  void (*GOMP_target_data_ext)(int, CLAUSES), (*GOMP_target_end_data)(void);
  void (*GOMP_target_enter_exit_data)(int, CLAUSES, unsigned, void **);
  void (*GOACC_parallel_keyed)(int, void *, CLAUSES, ...);
  void (*GOACC_data_start)(int, CLAUSES), (*GOACC_data_end)(void);
  void (*GOACC_enter_data)(int, CLAUSES, int, int, ...);
  void *(*omp_target_alloc)(size_t, int), (*omp_target_free)(void *, int);
  void (*GOMP_taskwait_depend)(void **);
  int (*omp_get_default_device)(void), (*omp_target_is_present)(const void *, int), (*acc_get_device_type)(void);
} real;

/* ---- Allocation. ---- */

/* The item that this thread is mapping by itself. */
static __thread const struct item *lone_item;
/* Whether all that is left for libgomp to allocate is a kernel's record and its private data. */
static __thread bool is_only_record_left;

char padding[LIBGOMP_ALIGNMENT];
bool aligns_untyped_memory;

static size_t alignment_for(const struct item *item) {
  return keeps_alignment && alignment_on_host(item) > item->alignment ? alignment_on_host(item) : item->alignment;
}

/* libgomp aligns a block's start. So an item that is to end with its page needs this many private bytes before it. */
static size_t lead_for(const struct item *item) {
  return -rounded(item->size, alignment_for(item)) % LIBGOMP_ALIGNMENT;
}

void *allocate_for_construct(size_t size) {
  const struct item *item = lone_item;
  if (item && size >= lead_for(item) + item->size + LIBGOMP_ALIGNMENT - 1) {
    size_t lead = lead_for(item);
    char *block = device_allocate(lead, item->size, alignment_for(item), GUARDED);
    if (block) label_block(block + lead, item);
    return block;
  }
  if (item || is_only_record_left) return device_allocate(0, size, GPU_ALIGNMENT, PACKED);
  size_t alignment = aligns_untyped_memory ? GPU_ALIGNMENT : alignment_of_bytes(size, GPU_ALIGNMENT);
  return device_allocate(0, size, alignment, GUARDED);
}

/* ---- A construct's items. ---- */

static bool is_data(int kind) {
  int modifier = kind & 0xff & ~DIRECTION;
  return !modifier || modifier == IMPLICIT || modifier == FORCE || (modifier == ALWAYS && kind & DIRECTION);
}

/* GCC itself aligns a large external variable to 16 or 32 bytes. Keeping that would leave room behind its end. */
static size_t asked_alignment(const struct item *item, int kind) {
  size_t alignment = 1ul << (kind >> 8);
  bool may_be_chosen = alignment <= 32 && item->size > alignment && item->size % alignment;
  const struct omppd_embedded *module = may_be_chosen ? module_at(item->host) : 0;
  return module && !module->common.aligns_variables ? 1 : alignment;
}

static void read_items(struct item *items, const struct origin *origin, CLAUSES) {
  for (size_t i = 0; i < count; i++) {
    int kind = kinds[i] & 0xff;
    bool is_passed = kind == ZERO_LENGTH || kind == BY_VALUE;
    items[i] = (struct item){is_data(kind) || is_passed ? addresses[i] : 0, is_data(kind) ? sizes[i] : 0, *origin};
    items[i].origin.position = i, items[i].origin.direction = kind & DIRECTION;
    items[i].origin.is_implicit = (kind & ~DIRECTION) == IMPLICIT;
    items[i].alignment = asked_alignment(&items[i], kinds[i]);
  }
}

static bool overlaps_another(const struct construct *construct, const struct item *item) {
  for (const struct item *other = construct->items; other < construct->items + construct->origin.count; other++)
    if (other != item && other->size && other->host < item->host + item->size && item->host < other->host + other->size)
      return true;
  return false;
}

/* `device` is OpenACC's word of flags if the construct is OpenACC's. */
static void map_alone(int device, const struct item *item, int kind) {
  void *addresses[] = {padding, item->host};
  size_t sizes[] = {lead_for(item), item->size};
  /* With `always`, the construct itself does the copying. */
  unsigned short kinds[] = {FIRSTPRIVATE, (kind & ~DIRECTION) == ALWAYS ? kind & DIRECTION : kind};
  int first = !sizes[0];
  lone_item = item;
  (item->origin.is_openacc ? real.GOACC_data_start : real.GOMP_target_data_ext)(device, 2 - first, addresses + first,
                                                                                sizes + first, kinds + first);
  lone_item = 0;
}

/* Returns how many regions it has begun. The members of one struct, and items that overlap, must stay together. */
static int map_each_alone(int device, const struct construct *construct, const size_t *sizes,
                          const unsigned short *kinds) {
  int regions = 0;
  bool is_all_mapped = true;
  for (int i = 0; i < construct->origin.count; i++) {
    const struct item *item = &construct->items[i];
    int kind = kinds[i] & 0xff;
    if (kind == STRUCT || kind == UNORDERED_STRUCT) i += sizes[i], is_all_mapped = false;
    else if (!item->size || !item->host) continue;
    else if (kind & FORCE || item->alignment > getpagesize() || overlaps_another(construct, item))
      is_all_mapped = false;
    else map_alone(device, item, kind), regions++;
  }
  is_only_record_left = is_all_mapped && construct->origin.what == TARGET;
  return regions;
}

static void end_regions(bool is_openacc, int regions) {
  while (regions--) (is_openacc ? real.GOACC_data_end : real.GOMP_target_end_data)();
}

static void leave_construct(void) { current_construct = 0, is_only_record_left = false; }

/* Declares `construct`, and makes it the current one. */
#define ENTER_CONSTRUCT(...) \
  struct item items[count + 1]; \
  struct construct construct = {{__VA_ARGS__, .caller = CALLER, .count = count}, items}; \
  read_items(items, &construct.origin, count, addresses, sizes, kinds); \
  current_construct = &construct

static int index_of(int device) {
  return embedded_index(device == DEFAULT_DEVICE ? real.omp_get_default_device() : device);
}
static bool has_own_memory(int device) { return index_of(device) >= 0 && !shares_memory(index_of(device)); }

/* ---- Data regions. Each that the program begins is inside some of omppd's, which end with it. ---- */

static __thread struct region {
  struct region *outer;
  int inner_count;
} *region;

static void begin_region(int inner_count) {
  struct region *outer = region;
  *(region = malloc(sizeof *region)) = (struct region){outer, inner_count};
}

static void end_region(bool is_openacc, const void *caller) {
  struct region ended = *region;
  free(region);
  region = ended.outer;
  struct construct construct = {{EXIT_DATA, is_openacc, .caller = caller}};
  current_construct = &construct;
  end_regions(is_openacc, 1 + ended.inner_count);
  leave_construct();
}

/* ---- OpenMP. ---- */

/* GCC 12 makes a pointer to data that is not mapped null. With unified memory it must keep its value. */
static void keep_host_pointers(int device, CLAUSES) {
  if (device == DEFAULT_DEVICE) device = real.omp_get_default_device();
  for (size_t i = 0; i < count; i++)
    if ((kinds[i] & 0xff) == ZERO_LENGTH && !real.omp_target_is_present(addresses[i], device)) {
      bool is_mapped_here = false;
      for (size_t j = 0; j < count; j++)
        is_mapped_here |= is_data(kinds[j]) && (size_t)((char *)addresses[i] - (char *)addresses[j]) < sizes[j];
      if (!is_mapped_here) kinds[i] = BY_VALUE, sizes[i] = 0;
    }
}

static void target(int device, void *kernel, CLAUSES, unsigned flags, void **depend, void **arguments) {
  if (index_of(device) < 0)
    return real.GOMP_target_ext(device, kernel, count, addresses, sizes, kinds, flags, depend, arguments);
  /* libgomp would wait here too, since the plugin has no way to run a kernel in the background. */
  if (depend) real.GOMP_taskwait_depend(depend);
  if (!has_own_memory(device)) {
    size_t own_sizes[count + 1];
    unsigned short own_kinds[count + 1];
    for (size_t i = 0; i < count; i++) own_sizes[i] = sizes[i], own_kinds[i] = kinds[i];
    keep_host_pointers(device, count, addresses, own_sizes, own_kinds);
    return real.GOMP_target_ext(device, kernel, count, addresses, own_sizes, own_kinds, flags, 0, arguments);
  }
  /* A module's initializers are launched in the midst of another module's first mapping. */
  const struct item *outer_item = lone_item;
  __auto_type outer_construct = current_construct;
  lone_item = 0;
  ENTER_CONSTRUCT(TARGET, .kernel = kernel);
  int regions = map_each_alone(device, &construct, sizes, kinds);
  real.GOMP_target_ext(device, kernel, count, addresses, sizes, kinds, flags & ~NOWAIT, 0, arguments);
  end_regions(false, regions);
  leave_construct();
  lone_item = outer_item, current_construct = outer_construct;
}

EXPORTED void omppd_target_data(int device, CLAUSES) {
  ENTER_CONSTRUCT(TARGET_DATA);
  begin_region(has_own_memory(device) ? map_each_alone(device, &construct, sizes, kinds) : 0);
  real.GOMP_target_data_ext(device, count, addresses, sizes, kinds);
  leave_construct();
}

static void end_target_data(void) { end_region(false, CALLER); }

EXPORTED void omppd_enter_or_exit_data(int device, CLAUSES, unsigned flags, void **depend) {
  if (!has_own_memory(device))
    return real.GOMP_target_enter_exit_data(device, count, addresses, sizes, kinds, flags, depend);
  if (depend) real.GOMP_taskwait_depend(depend);
  ENTER_CONSTRUCT(flags & EXITS ? EXIT_DATA : ENTER_DATA);
  int regions = flags & EXITS ? 0 : map_each_alone(device, &construct, sizes, kinds);
  real.GOMP_target_enter_exit_data(device, count, addresses, sizes, kinds, flags & ~NOWAIT, 0);
  end_regions(false, regions);
  leave_construct();
}

static void *target_alloc(size_t size, int device) {
  current_construct = &(struct construct){{DEVICE_ROUTINE, .caller = CALLER}};
  void *memory = real.omp_target_alloc(size, device);
  leave_construct();
  return memory;
}

static void target_free(void *memory, int device) {
  current_construct = &(struct construct){{DEVICE_ROUTINE, .caller = CALLER}};
  real.omp_target_free(memory, device);
  leave_construct();
}

/* ---- OpenACC. ---- */

static int map_each_for_openacc(int flags, const struct construct *construct, const size_t *sizes,
                                const unsigned short *kinds) {
  bool is_embedded = real.acc_get_device_type() == TYPE && is_serving();
  return is_embedded ? map_each_alone(flags, construct, sizes, kinds) : 0;
}

/* Further arguments are all integers: a launch's shape, its queue, and the queues that it waits for. */
enum { MOST_WORDS = 32 };
#define EIGHT(at) (at)[0], (at)[1], (at)[2], (at)[3], (at)[4], (at)[5], (at)[6], (at)[7]
#define ALL_WORDS(words) EIGHT(words), EIGHT(words + 8), EIGHT(words + 16), EIGHT(words + 24)
#define READ_WORDS(words, last) \
  int words[MOST_WORDS]; \
  va_list list; \
  va_start(list, last); \
  for (int i = 0; i < MOST_WORDS; i++) words[i] = va_arg(list, int); \
  va_end(list)

static void parallel(int flags, void *kernel, CLAUSES, ...) {
  READ_WORDS(words, kinds);
  ENTER_CONSTRUCT(TARGET, true, .kernel = kernel);
  int regions = map_each_for_openacc(flags, &construct, sizes, kinds);
  real.GOACC_parallel_keyed(flags, kernel, count, addresses, sizes, kinds, ALL_WORDS(words));
  end_regions(true, regions);
  leave_construct();
}

static void data(int flags, CLAUSES) {
  ENTER_CONSTRUCT(TARGET_DATA, true);
  begin_region(map_each_for_openacc(flags, &construct, sizes, kinds));
  real.GOACC_data_start(flags, count, addresses, sizes, kinds);
  leave_construct();
}

static void end_data(void) { end_region(true, CALLER); }

static void enter_data(int flags, CLAUSES, int queue, int wait_count, ...) {
  enum { ATTACH = 0x50 };
  READ_WORDS(words, wait_count);
  ENTER_CONSTRUCT(ENTER_DATA, true);
  /* libgomp counts references to an item and its pointers as a group, and refuses part of one. */
  bool has_groups = false;
  for (size_t i = 0; i < count; i++) has_groups |= !is_data(kinds[i]) && (kinds[i] & 0xff) != ATTACH;
  int regions = has_groups ? 0 : map_each_for_openacc(flags, &construct, sizes, kinds);
  real.GOACC_enter_data(flags, count, addresses, sizes, kinds, queue, wait_count, ALL_WORDS(words));
  end_regions(true, regions);
  leave_construct();
}

#define FIND(name) real.name = libgomp_routine(#name)
#define INTERCEPT(name, replacement) {(FIND(name), #name), replacement}

void intercept_constructs(const void *inside) {
  FIND(GOMP_taskwait_depend), FIND(omp_get_default_device), FIND(omp_target_is_present), FIND(acc_get_device_type);
  const struct redirection routines[] = {
      INTERCEPT(GOMP_target_ext, target),
      INTERCEPT(GOMP_target_data_ext, omppd_target_data),
      INTERCEPT(GOMP_target_end_data, end_target_data),
      INTERCEPT(GOMP_target_enter_exit_data, omppd_enter_or_exit_data),
      INTERCEPT(omp_target_alloc, target_alloc),
      INTERCEPT(omp_target_free, target_free),
      INTERCEPT(GOACC_parallel_keyed, parallel),
      INTERCEPT(GOACC_data_start, data),
      INTERCEPT(GOACC_data_end, end_data),
      INTERCEPT(GOACC_enter_data, enter_data),
      {0},
  };
  redirect(inside, routines);
}
