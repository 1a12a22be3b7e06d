/* The embedded device, as a libgomp plugin for GCC 12 to 16. */
#include "plugin.h"

#include "../../../gcc/runtime/arguments.h"
#include "version.h"

enum { OPENMP = 4, OPENACC = 8, MOST_DEVICES = 64 };
struct address_pair {
  char *start, *end;
};

static struct device {
  char *name;
  bool shares_memory;
  struct module_image {
    struct module_image *next;
    const void *module;
    struct image *image;
  } *images;
} devices[MOST_DEVICES];
static int device_count;
static bool is_counted, is_last;
static char no_kernel; /* stands for one that the user allowed to be missing */

/* The loader's lock guards changes, since only constructors and destructors make them. */
static struct attached {
  struct attached *next;
  const struct omppd_embedded *module;
  struct range range;
} *attached;

/* A program that is not position-independent offers its own stub for a routine whose address it takes. */
static bool is_stub(const void *routine) {
  Dl_info info;
  const ElfW(Sym) *symbol = 0;
  return dladdr1(routine, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol && symbol->st_shndx == SHN_UNDEF;
}

void *libgomp_routine(const char *name) {
  void *routine = dlsym(RTLD_DEFAULT, name);
  return routine && !is_stub(routine) ? routine : dlsym(libgomp(), name);
}

const struct omppd_embedded *module_at(const void *address) {
  for (const struct attached *each = attached; each; each = each->next)
    if (is_within(each->range, address)) return each->module;
  return 0;
}

/* ---- Attaching. The first linked file fixes the devices and their order. ---- */

static int (*get_num_devices)(void);

/* Returns libgomp's type for them. Files that omppd 0.1 has linked call this directly. */
EXPORTED int omppd_attach(const struct omppd_device *listed) {
  for (bool is_first = !device_count; is_first && listed->name; listed++) {
    if (device_count == MOST_DEVICES) fail("cannot start the embedded device", "a program can have 64 at most");
    devices[device_count++].name = strdup(listed->name);
  }
  get_num_devices = libgomp_routine("omp_get_num_devices");
  return TYPE;
}

static void *own_handle(void) {
  Dl_info info;
  dladdr(&no_kernel, &info);
  return dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

static void *open_plugin(const char *name, int flags) {
  return strcmp(name, "libgomp-plugin-" NAME ".so.1") ? dlopen(name, flags) : own_handle();
}

/* libgomp opens its plugins by name. If a library from omppd 0.1 was loaded first, that name leads to its plugin. */
static bool take_plugins_place(const struct omppd_device *listed) {
  void *holder = dlopen("libgomp-plugin-" NAME ".so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (holder == own_handle()) return true;
  int (*attach_earlier)(const struct omppd_device *) = dlsym(holder, "omppd_attach");
  redirect(libgomp_routine("GOMP_offload_register_ver"), (struct redirection[]){{"dlopen", open_plugin}, {0}});
  /* That plugin still serves if libgomp has already opened it. */
  return attach_earlier && attach_earlier(listed);
}

/* Returns 0 if it is too late. */
EXPORTED int omppd_attach_to_libgomp(const struct omppd_embedded *module, struct omppd_hooks *hooks) {
  bool is_first = !device_count;
  if (is_first && !take_plugins_place(module->devices)) return 0;
  omppd_attach(module->devices);
  bool all_share = is_first && must_share_memory();
  for (int i = 0; module->devices[i].name; i++)
    for (struct device *device = devices; device < devices + device_count; device++) {
      bool is_unified = module->common.unified >> i & 1 && !strcmp(device->name, module->devices[i].name);
      if (is_unified && device->images && !device->shares_memory)
        fail("cannot load a library that needs unified memory", "the embedded device is already in use without it");
      device->shares_memory |= all_share || is_unified;
    }
  add_module(&module->common, hooks, module);
  aligns_untyped_memory |= module->common.aligns_accesses;
  struct attached *entry = malloc(sizeof *entry);
  *entry = (struct attached){attached, module, whole_object(module)};
  attached = entry;
  intercept_constructs(module);
  for (void **variable = module->table->bounds[2]; variable < module->table->bounds[3]; variable += 2)
    if (!((uintptr_t)variable[1] & OMPPD_LINK_BIT)) remember_variable(variable[0], (size_t)variable[1]);
  return TYPE;
}

EXPORTED void omppd_detach_from_libgomp(const struct omppd_embedded *module) {
  forget_variables(whole_object(module));
  /* Its entry stays, since another thread may be reading the list. */
  for (struct attached *each = attached; each; each = each->next)
    if (each->module == module) each->range = (struct range){0};
}

static int first_number(void) { return is_last ? get_num_devices() - device_count : 0; }

int embedded_index(int number) {
  int index = get_num_devices() && is_counted ? number - first_number() : -1;
  return index >= 0 && index < device_count ? index : -1;
}

bool is_serving(void) {
  for (int i = 0; i < device_count; i++)
    if (devices[i].shares_memory) return false;
  return is_counted;
}

bool shares_memory(int index) { return devices[index].shares_memory; }

#pragma GCC visibility push(default)

unsigned GOMP_OFFLOAD_version(void) { return library_version(); }
const char *GOMP_OFFLOAD_get_name(void) { return NAME; }
unsigned GOMP_OFFLOAD_get_caps(void) { return OPENMP | OPENACC; }
int GOMP_OFFLOAD_get_type(void) { return TYPE; }
int GOMP_OFFLOAD_get_num_devices(void) {
  /* libgomp numbers the devices of each plugin as it loads it. */
  void *other = is_counted ? 0 : dlopen("libgomp-plugin-" OTHER_NAME ".so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (other) {
    bool (*gate_is_counted)(void) = dlsym(other, "omppd_is_counted"); /* a gate is loaded ahead of its turn */
    is_last = !gate_is_counted || gate_is_counted();
  }
  is_counted = true;
  return device_count;
}
bool GOMP_OFFLOAD_init_device(int device) { return true; }
const char *GOMP_OFFLOAD_get_uid(int device) { return devices[device].name; }

/* ---- Memory. ---- */

void *GOMP_OFFLOAD_alloc(int device, size_t size) {
  void *memory;
  if (!shares_memory(device)) return allocate_for_construct(size);
  return posix_memalign(&memory, 64, size ? size : 1) ? 0 : memory;
}
bool GOMP_OFFLOAD_free(int device, void *memory) {
  shares_memory(device) ? free(memory) : device_free(memory);
  return true;
}
bool GOMP_OFFLOAD_host2dev(int device, void *to, const void *from, size_t size) {
  if (from != padding) shares_memory(device) ? (void)memmove(to, from, size) : copy_to_device(to, from, size);
  return true;
}
bool GOMP_OFFLOAD_dev2host(int device, void *to, const void *from, size_t size) {
  shares_memory(device) ? (void)memmove(to, from, size) : copy_from_device(to, from, size);
  return true;
}
bool GOMP_OFFLOAD_dev2dev(int device, void *to, const void *from, size_t size) {
  shares_memory(device) ? (void)memmove(to, from, size) : copy_on_device(to, from, size);
  return true;
}
bool GOMP_OFFLOAD_memset(int device, void *to, int value, size_t size) {
  shares_memory(device) ? (void)memset(to, value, size) : fill_on_device(to, value, size);
  return true;
}

/* ---- Images. ---- */

#define FETCH(device, variable, address) GOMP_OFFLOAD_dev2host(device, &(variable), address, sizeof(variable))

static struct address_pair kernel_pair(int device, const struct omppd_row *device_row) {
  struct omppd_row row;
  char *kernel = &no_kernel;
  FETCH(device, row, device_row);
  if (row.entry) FETCH(device, kernel, row.entry);
  return (struct address_pair){kernel, kernel + 1};
}

static struct address_pair variable_pair(int device, const struct image *image, const struct omppd_row *device_row) {
  struct omppd_row row;
  struct {
    char *start;
    uintptr_t size;
  } entry;
  FETCH(device, row, device_row);
  if (!row.entry) return (struct address_pair){row.spare, (char *)row.spare + row.size};
  FETCH(device, entry, row.entry);
  if (!(entry.size & OMPPD_LINK_BIT)) return (struct address_pair){entry.start, entry.start + entry.size};
  /* libgomp points a `declare target link` variable at its mapped copy by writing one word: here, the GOT's. */
  char *slot = device_slot(image, entry.start);
  if (!slot) slot = GOMP_OFFLOAD_alloc(device, sizeof(void *));
  return (struct address_pair){slot, slot + sizeof(void *)};
}

/* Later releases pass more arguments, for reverse offload and indirect calls, which an image of version 1 never has. */
int GOMP_OFFLOAD_load_image(int device, unsigned version, const void *listed, struct address_pair **pairs) {
  const struct omppd_device *found = listed;
  if (version & 0xffff) fail("cannot run a real GPU's image", "the embedded device has taken its place");
  while (found->name && strcmp(found->name, devices[device].name)) found++;
  if (!found->name) fail("a library of this program was not built for this device", devices[device].name);

  struct image *image = device_load(found->image, shares_memory(device));
  struct module_image *entry = malloc(sizeof *entry);
  *entry = (struct module_image){devices[device].images, listed, image};
  devices[device].images = entry;

  struct omppd_image *exported = device_symbol(image, "omppd_image"), descriptor;
  struct omppd_table table;
  FETCH(device, descriptor, exported);
  descriptor.index = device, descriptor.count_at_end = is_last ? device_count : 0;
  GOMP_OFFLOAD_host2dev(device, exported, &descriptor, sizeof descriptor);
  FETCH(device, table, descriptor.table);

  const struct omppd_embedded *module = module_at(listed);
  struct address_pair *next = *pairs = calloc(table.kernel_count + table.variable_count + 1, sizeof **pairs);
  for (unsigned long i = 0; i < table.kernel_count; i++) *next++ = kernel_pair(device, &table.kernels[i]);
  for (unsigned long i = 0; i < table.variable_count; i++, next++) {
    *next = variable_pair(device, image, &table.variables[i]);
    if (module) pair_variable(module->table->bounds[2][2 * i], next->start, next->end - next->start);
  }
  /* The last entry stays zero. From GCC 13 libgomp maps the variable that it could name, and cannot do so twice. */
  return next - *pairs + 1;
}

bool GOMP_OFFLOAD_unload_image(int device, unsigned version, const void *listed) {
  struct module_image **place = &devices[device].images;
  while (*place && (*place)->module != listed) place = &(*place)->next;
  struct module_image *entry = *place;
  if (!entry) return true;
  *place = entry->next;
  device_unload(entry->image);
  free(entry);
  return true;
}

/* Unloading runs the destructors of functions' static variables. */
bool GOMP_OFFLOAD_fini_device(int device) {
  while (!shares_memory(device) && devices[device].images)
    GOMP_OFFLOAD_unload_image(device, 0, devices[device].images->module);
  return true;
}

/* ---- Launches. ---- */

bool GOMP_OFFLOAD_can_run(void *kernel) { return kernel != &no_kernel; }

void GOMP_OFFLOAD_run(int device, void *kernel, void *record, void **arguments) {
  struct launch launch = {kernel, 1, ONE_BY_ONE, first_number() + device, get_num_devices()};
  for (void **argument = arguments; argument && *argument; argument += argument_words(argument))
    if (argument_name(argument) == THREAD_LIMIT) launch.thread_limit = argument_value(argument);
  device_launch(&launch, &record);
}

/* ---- OpenACC. Every queue runs its work at once, which is one of the orders that `async` allows. ---- */

union property {
  const char *text;
  size_t number;
};
enum { TEXT_PROPERTY = 0x10000 };

union property GOMP_OFFLOAD_openacc_get_property(int device, int property) {
  return property & TEXT_PROPERTY ? (union property){.text = devices[device].name} : (union property){.number = 0};
}

static int device_of(const void *kernel) {
  for (int device = 0; device < device_count; device++)
    for (const struct module_image *each = devices[device].images; each; each = each->next)
      if (is_within(each->image->loaded.range, kernel)) return device;
  fail("cannot run a kernel", "this device's pass lacks it");
}

void GOMP_OFFLOAD_openacc_exec(void *kernel, size_t count, void **host, void **device, unsigned *shape, void *memory) {
  /* GCC 12 leaves a gap for data that is not present under `no_create`, and expects the host's address there. */
  if (library_version() == 1)
    for (size_t i = 0; i < count; i++)
      if (!device[i]) device[i] = host[i];
  /* From GCC 13 the addresses are already in the device's memory. */
  struct launch launch = {kernel, count, AS_ARRAY, first_number() + device_of(kernel), get_num_devices()};
  if (is_device_address(device)) launch.count = 1, launch.passing = ONE_BY_ONE;
  device_launch(&launch, launch.passing == AS_ARRAY ? device : (void **)&device);
}
void GOMP_OFFLOAD_openacc_async_exec(void *kernel, size_t count, void **host, void **device, unsigned *shape,
                                     void *memory, void *queue) {
  GOMP_OFFLOAD_openacc_exec(kernel, count, host, device, shape, memory);
}
void *GOMP_OFFLOAD_openacc_create_thread_data(int device) { return 0; }
void GOMP_OFFLOAD_openacc_destroy_thread_data(void *data) {}
void *GOMP_OFFLOAD_openacc_async_construct(int device) { return malloc(1); }
bool GOMP_OFFLOAD_openacc_async_destruct(void *queue) { return free(queue), true; }
int GOMP_OFFLOAD_openacc_async_test(void *queue) { return 1; }
bool GOMP_OFFLOAD_openacc_async_synchronize(void *queue) { return true; }
bool GOMP_OFFLOAD_openacc_async_serialize(void *first, void *second) { return true; }
void GOMP_OFFLOAD_openacc_async_queue_callback(void *queue, void (*callback)(void *), void *data) { callback(data); }
bool GOMP_OFFLOAD_openacc_async_host2dev(int device, void *to, const void *from, size_t size, void *queue) {
  return GOMP_OFFLOAD_host2dev(device, to, from, size);
}
bool GOMP_OFFLOAD_openacc_async_dev2host(int device, void *to, const void *from, size_t size, void *queue) {
  return GOMP_OFFLOAD_dev2host(device, to, from, size);
}
bool GOMP_OFFLOAD_openacc_async_dev2dev(int device, void *to, const void *from, size_t size, void *queue) {
  return GOMP_OFFLOAD_dev2dev(device, to, from, size);
}
