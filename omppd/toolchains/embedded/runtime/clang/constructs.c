/* These stand in for libomptarget's entry points, to learn which device a construct is for and what it maps. */
#include "clang.h"

enum {
  DIRECTION = 3,
  POINTER_AND_OBJECT = 0x10,
  PARAMETER = 0x20,
  PRIVATE = 0x80,
  LITERAL = 0x100,
  IMPLICIT = 0x200,
  ATTACH = 0x4000,
  DEFAULT_DEVICE = -1
};

struct kernel_arguments {
  uint32_t version, count;
  void **bases, **addresses;
  int64_t *sizes, *kinds;
  const char **names;
};

#define CALLER ((char *)__builtin_return_address(0) - 1)
/* Those with `nowait` have the last four too. */
#define DATA_PARAMETERS \
  void *place, int64_t device, int32_t count, void **bases, void **addresses, int64_t *sizes, int64_t *kinds, \
  const char **names, void *mappers, int32_t a, void *b, int32_t c, void *d
#define DATA_ARGUMENTS place, device, count, bases, addresses, sizes, kinds, names, mappers, a, b, c, d

static struct {
  int (*__tgt_target_kernel)(void *, int64_t, int32_t, int32_t, void *, struct kernel_arguments *);
  void (*__tgt_target_data_begin_mapper)(DATA_PARAMETERS), (*__tgt_target_data_begin_nowait_mapper)(DATA_PARAMETERS);
  void (*__tgt_target_data_end_mapper)(DATA_PARAMETERS);
  void *(*omp_target_alloc)(size_t, int), (*omp_target_free)(void *, int);
  void *(*llvm_omp_target_alloc_shared)(size_t, int), *(*llvm_omp_target_alloc_host)(size_t, int);
  int (*omp_target_memcpy)(void *, const void *, size_t, size_t, size_t, int, int);
  void *(*omp_get_mapped_ptr)(const void *, int);
  int (*omp_get_default_device)(void), (*omp_get_num_devices)(void), (*omp_get_thread_limit)(void);
} real;

static __thread int current_device;
static __thread struct kernel_arguments current_list; /* a copy, since libomptarget changes it */
__thread int parameter_count;

/* An allocation does not say which item it is for, but afterwards libomptarget can tell where each has gone. */
static void label_new_blocks(void) {
  for (int i = 0; has_new_blocks && current_construct && i < current_construct->origin.count; i++) {
    const struct item *item = &current_construct->items[i];
    if (item->size) label_block(real.omp_get_mapped_ptr(item->host, current_device), item);
  }
  has_new_blocks = false;
}

static void enter(struct construct *construct, struct item *items, int64_t device,
                  const struct kernel_arguments *list) {
  construct->items = items, construct->origin.count = list->count;
  for (uint32_t i = 0; i < list->count; i++) {
    int64_t kind = list->kinds[i];
    items[i] = (struct item){kind & (PRIVATE | ATTACH) ? 0 : list->addresses[i], 0, construct->origin};
    if (!(kind & (PRIVATE | ATTACH | LITERAL))) items[i].size = list->sizes[i];
    items[i].origin.position = i, items[i].origin.direction = kind & DIRECTION,
    items[i].origin.is_implicit = kind & IMPLICIT;
    items[i].origin.name = list->names ? list->names[i] : 0;
  }
  /* The entry for a whole struct has no direction. Those of its members, which name it in their top bits, have. */
  for (uint32_t i = 0; i < list->count; i++) {
    uint64_t parent = (uint64_t)list->kinds[i] >> 48;
    if (parent && parent <= i && items[i].host >= items[parent - 1].host &&
        items[i].host < items[parent - 1].host + items[parent - 1].size)
      items[parent - 1].origin.direction |= items[i].origin.direction;
  }
  current_construct = construct, has_new_blocks = false;
  current_device = device == DEFAULT_DEVICE ? real.omp_get_default_device() : device;
}

/* ---- Lambdas. On a GPU, Clang's kernel points each capture by reference at its own copy of the variable. On a
   processor it does not, and libomptarget mends only those of mapped variables. ---- */

static void *argument_for(uint32_t entry, void **arguments) {
  for (uint32_t i = 0; i < entry; i++) arguments += (current_list.kinds[i] & PARAMETER) != 0;
  return *arguments;
}

static int parameter_at(const void *host, bool has_data) {
  for (uint32_t i = 0; i < current_list.count; i++)
    if (current_list.kinds[i] & PARAMETER && current_list.bases[i] == host &&
        (!has_data || (current_list.sizes[i] && !(current_list.kinds[i] & LITERAL))))
      return i;
  return -1;
}

/* From that entry on, each capture is changed for the length of the launch. */
static void launch_with_captures(const struct launch *launch, void **arguments, void **parameters, uint32_t entry) {
  enum { CAPTURE = POINTER_AND_OBJECT | LITERAL | IMPLICIT };
  const struct kernel_arguments *list = &current_list;
  for (; entry < list->count; entry++) {
    int lambda = ((uint64_t)list->kinds[entry] >> 48) - 1;
    if ((list->kinds[entry] & CAPTURE) != CAPTURE || !list->sizes[entry] || lambda < 0) continue;
    if (!(list->kinds[lambda] & PARAMETER) || !is_device_address(argument_for(lambda, parameters))) continue;
    /* `[*this]` has an entry too, but there the lambda holds the object and not its address. */
    if (list->addresses[entry] == list->bases[entry]) continue;
    int variable = parameter_at(list->addresses[entry], true);
    /* A pointer is passed by value, so it needs a place. */
    bool is_pointer = variable < 0 && list->sizes[entry] == sizeof(void *);
    if (is_pointer) variable = parameter_at(*(void **)list->addresses[entry], false);
    if (variable < 0) continue;
    void *value = argument_for(variable, parameters), *before;
    void *place = is_pointer ? device_allocate(0, sizeof value, sizeof value, PACKED) : 0;
    if (place) copy_to_device(place, &value, sizeof value), value = place;
    char *capture = argument_for(lambda, parameters);
    capture += (char *)list->bases[entry] - (char *)list->bases[lambda];
    copy_from_device(&before, capture, sizeof before);
    copy_to_device(capture, &value, sizeof value);
    launch_with_captures(launch, arguments, parameters, entry + 1);
    copy_to_device(capture, &before, sizeof before);
    return device_free(place);
  }
  device_launch(launch, arguments);
}

void launch_kernel(struct launch launch, void **arguments, void **parameters) {
  launch.device = current_construct ? current_device : real.omp_get_default_device();
  launch.device_count = real.omp_get_num_devices();
  /* For `target thread_limit`, Clang's code has set this in the launching thread. */
  launch.thread_limit = real.omp_get_thread_limit();
  label_new_blocks();
  current_construct ? launch_with_captures(&launch, arguments, parameters, 0) : device_launch(&launch, arguments);
}

/* ---- The entry points. ---- */

static int target(void *place, int64_t device, int32_t teams, int32_t threads, void *kernel,
                  struct kernel_arguments *list) {
  struct item items[list->count + 1];
  struct construct construct = {{TARGET, .caller = CALLER, .kernel = kernel}};
  enter(&construct, items, device, list);
  current_list = *list, parameter_count = 0;
  for (uint32_t i = 0; i < list->count; i++) parameter_count += (list->kinds[i] & PARAMETER) != 0;
  int status = real.__tgt_target_kernel(place, device, teams, threads, kernel, list);
  current_construct = 0;
  return status;
}

#define DEFINE_DATA_ROUTINE(name, routine, what) \
  static void name(DATA_PARAMETERS) { \
    struct item items[count + 1]; \
    struct construct construct = {{what, .caller = CALLER}}; \
    enter(&construct, items, device, &(struct kernel_arguments){0, count, bases, addresses, sizes, kinds, names}); \
    real.routine(DATA_ARGUMENTS); \
    label_new_blocks(); \
    current_construct = 0; \
  }
/* `target data` and `target enter data` make the same call. */
DEFINE_DATA_ROUTINE(begin_data, __tgt_target_data_begin_mapper, TARGET_DATA)
DEFINE_DATA_ROUTINE(begin_data_later, __tgt_target_data_begin_nowait_mapper, ENTER_DATA)
DEFINE_DATA_ROUTINE(end_data, __tgt_target_data_end_mapper, EXIT_DATA)

#define DEFINE_ALLOCATOR(name, routine, is_for_host_too) \
  static void *name(size_t size, int device) { \
    current_construct = &(struct construct){{DEVICE_ROUTINE, .caller = CALLER}}, wants_host_access = is_for_host_too; \
    void *memory = real.routine(size, device); \
    current_construct = 0, wants_host_access = false; \
    return memory; \
  }
DEFINE_ALLOCATOR(target_alloc, omp_target_alloc, false)
DEFINE_ALLOCATOR(shared_alloc, llvm_omp_target_alloc_shared, true)
DEFINE_ALLOCATOR(pinned_alloc, llvm_omp_target_alloc_host, true)

static void target_free(void *memory, int device) {
  current_construct = &(struct construct){{DEVICE_ROUTINE, .caller = CALLER}};
  real.omp_target_free(memory, device);
  current_construct = 0;
}

/* libomptarget copies with memcpy, whichever devices are named. */
static int target_memcpy(char *to, const char *from, size_t size, size_t to_offset, size_t from_offset, int to_device,
                         int from_device) {
  int host = real.omp_get_num_devices();
  if (size && to_device == host) check_host_address(to + to_offset);
  if (size && from_device == host) check_host_address(from + from_offset);
  return real.omp_target_memcpy(to, from, size, to_offset, from_offset, to_device, from_device);
}

#define FIND(name) real.name = dlsym(handle, #name)
#define INTERCEPT(name, replacement) {(FIND(name), #name), replacement}

void intercept_constructs(void *libomptarget, const void *inside) {
  Dl_info info;
  dladdr(libomptarget, &info);
  void *handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  FIND(omp_get_mapped_ptr), FIND(omp_get_default_device), FIND(omp_get_num_devices), FIND(omp_get_thread_limit);
  const struct redirection routines[] = {
      INTERCEPT(__tgt_target_kernel, target),
      INTERCEPT(__tgt_target_data_begin_mapper, begin_data),
      INTERCEPT(__tgt_target_data_begin_nowait_mapper, begin_data_later),
      INTERCEPT(__tgt_target_data_end_mapper, end_data),
      INTERCEPT(omp_target_alloc, target_alloc),
      INTERCEPT(omp_target_free, target_free),
      INTERCEPT(omp_target_memcpy, target_memcpy),
      INTERCEPT(llvm_omp_target_alloc_shared, shared_alloc),
      INTERCEPT(llvm_omp_target_alloc_host, pinned_alloc),
      {0},
  };
  redirect(inside, routines);
}

/* With -g, an item's name is as in ";p[0:n];a.c;7;15;;". */
void describe_origin(const struct origin *origin, struct description *description) {
  if (origin->name && strncmp(origin->name, ";unknown;", 9))
    snprintf(description->name, TEXT_LIMIT, "%.*s", (int)strcspn(origin->name + 1, ";"), origin->name + 1);
}
