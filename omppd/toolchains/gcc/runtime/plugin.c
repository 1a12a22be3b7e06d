/* The embedded device, as a libgomp plugin for GCC 12 to 16. Until a program attaches devices it has none. */
#include "load.h"

#include <elf.h>
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "arguments.h"

#pragma GCC visibility push(default)

#ifdef SLOT_nvptx
#define NAME "nvptx"
#define OTHER_NAME "gcn"
#define TYPE OMPPD_NVPTX
#else
#define NAME "gcn"
#define OTHER_NAME "nvptx"
#define TYPE OMPPD_AMDGCN
#endif

enum { OPENMP = 4, OPENACC = 8, MOST_DEVICES = 64 };
struct range { uintptr_t start, end; };

static char *names[MOST_DEVICES];
static int device_count;
static bool is_counted, is_last;
static char no_kernel; /* stands for one that the user allowed to be missing */

/* One module's image on one device. */
static struct image {
  struct image *next;
  const void *module;
  struct loaded file;
  struct stat status;
} *images[MOST_DEVICES];

/* The first module fixes the devices and their order. Returns libgomp's type for them, or 0 if it is too late. */
int omppd_attach(const struct omppd_device *devices) {
  if (device_count) return TYPE;
  if (is_counted) return 0;
  for (; devices->name; devices++) {
    if (device_count == MOST_DEVICES) fail("cannot start the embedded device", "a program can have 64 at most");
    names[device_count++] = strdup(devices->name);
  }
  return TYPE;
}

static void *libgomp(void) { return dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD); }

/* libgomp wants its own version back. The library may be newer than the compiler, so it is told by what it exports. */
static unsigned library_version(void) {
  void *library = libgomp();
  return dlsym(library, "GOMP_target_map_indirect_ptr") ? 3 : dlsym(library, "omp_in_explicit_task") ? 2 : 1;
}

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
bool GOMP_OFFLOAD_fini_device(int device) { return true; }
const char *GOMP_OFFLOAD_get_uid(int device) { return names[device]; }

/* libgomp points a `declare target link` variable at its mapped copy by writing one word: here, the GOT's. */
static uintptr_t got_slot(void *handle, void *variable) {
  struct link_map *map;
  dlinfo(handle, RTLD_DI_LINKMAP, &map);
  const Elf64_Rela *relocations = 0;
  size_t size = 0;
  for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
    if (entry->d_tag == DT_RELA) relocations = (const Elf64_Rela *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_RELASZ) size = entry->d_un.d_val;
  }
  for (size_t i = 0; i < size / sizeof *relocations; i++) {
    unsigned type = ELF64_R_TYPE(relocations[i].r_info);
    void **slot = (void **)(map->l_addr + relocations[i].r_offset);
    if ((type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT) && *slot == variable) return (uintptr_t)slot;
  }
  static void *unused; /* no device code uses it */
  return (uintptr_t)&unused;
}

static struct range variable_range(void *handle, const struct omppd_row *row) {
  if (!row->entry) return (struct range){(uintptr_t)row->spare, (uintptr_t)row->spare + row->size};
  uintptr_t size = (uintptr_t)row->entry[1], is_link = size & OMPPD_LINK_BIT;
  uintptr_t start = is_link ? got_slot(handle, row->entry[0]) : (uintptr_t)row->entry[0];
  return (struct range){start, start + (is_link ? sizeof(void *) : size)};
}

/* Later releases pass more arguments, for reverse offload and indirect calls, which an image of version 1 never has. */
int GOMP_OFFLOAD_load_image(int device, unsigned version, const void *devices, struct range **ranges) {
  const struct omppd_device *found = devices;
  if (version & 0xffff) fail("cannot run a real GPU's image", "the embedded device has taken its place");
  while (found->name && strcmp(found->name, names[device])) found++;
  if (!found->name) fail("a library of this program was not built for this device", names[device]);

  struct image *entry = malloc(sizeof *entry);
  *entry = (struct image){images[device], devices, load_from_memory(found->image)};
  fstat(entry->file.descriptor, &entry->status);
  images[device] = entry;
  void *handle = entry->file.handle;
  struct omppd_image *image = dlsym(handle, "omppd_image");
  const struct omppd_table *table = image->table;
  struct range *next = *ranges = calloc(table->kernel_count + table->variable_count + 1, sizeof **ranges);
  for (unsigned long i = 0; i < table->kernel_count; i++) {
    uintptr_t start = (uintptr_t)(table->kernels[i].entry ? table->kernels[i].entry[0] : &no_kernel);
    *next++ = (struct range){start, start + 1};
  }
  for (unsigned long i = 0; i < table->variable_count; i++) *next++ = variable_range(handle, &table->variables[i]);
  /* The last entry stays zero. From GCC 13 libgomp maps the variable that it could name, and cannot do so twice. */
  image->index = device;
  image->count_at_end = is_last ? device_count : 0;
  return next - *ranges + 1;
}

bool GOMP_OFFLOAD_unload_image(int device, unsigned version, const void *devices) {
  struct image **place = &images[device];
  while (*place && (*place)->module != devices) place = &(*place)->next;
  struct image *entry = *place;
  if (!entry) return true;
  *place = entry->next;
  dlclose(entry->file.handle);
  /* The program may have closed the descriptor, and its number may now be that of one of its own files. */
  struct stat now;
  if (!fstat(entry->file.descriptor, &now) && now.st_ino == entry->status.st_ino && now.st_dev == entry->status.st_dev)
    close(entry->file.descriptor);
  free(entry);
  return true;
}

void *GOMP_OFFLOAD_alloc(int device, size_t size) {
  void *memory;
  return posix_memalign(&memory, 64, size ? size : 1) ? 0 : memory;
}
bool GOMP_OFFLOAD_free(int device, void *memory) { return free(memory), true; }
bool GOMP_OFFLOAD_host2dev(int device, void *to, const void *from, size_t size) { return memmove(to, from, size), true; }
bool GOMP_OFFLOAD_dev2host(int device, void *to, const void *from, size_t size) { return memmove(to, from, size), true; }
bool GOMP_OFFLOAD_dev2dev(int device, void *to, const void *from, size_t size) { return memmove(to, from, size), true; }
bool GOMP_OFFLOAD_memset(int device, void *to, int value, size_t size) { return memset(to, value, size), true; }
bool GOMP_OFFLOAD_can_run(void *kernel) { return kernel != &no_kernel; }

struct launch { void (*kernel)(void *); void *record; intptr_t thread_limit; };

static void *run_kernel(void *data) {
  struct launch *launch = data;
  /* A kernel with `teams` sets its own limit. One without is a league of one team, which this call starts. */
  if (launch->thread_limit > 0) {
    typedef bool starter(unsigned fewest, unsigned most, unsigned thread_limit, bool is_first);
    ((starter *)dlsym(libgomp(), "GOMP_teams4"))(1, 1, launch->thread_limit, true);
  }
  launch->kernel(launch->record);
  return 0;
}

/* On a fresh thread, or the kernel would nest in the host's team and leave its limits behind. */
void GOMP_OFFLOAD_run(int device, void *kernel, void *record, void **arguments) {
  struct launch launch = {(void (*)(void *))kernel, record, 0};
  for (void **argument = arguments; argument && *argument; argument += argument_words(argument))
    if (argument_name(argument) == THREAD_LIMIT) launch.thread_limit = argument_value(argument);
  pthread_t thread;
  int error = pthread_create(&thread, 0, run_kernel, &launch);
  if (error) fail("cannot start a kernel", strerror(error));
  pthread_join(thread, 0);
}

/* OpenACC. Every queue runs its work at once, which is one of the orders that `async` allows. */
union property { const char *text; size_t number; };
enum { TEXT_PROPERTY = 0x10000 };

union property GOMP_OFFLOAD_openacc_get_property(int device, int property) {
  return property & TEXT_PROPERTY ? (union property){.text = names[device]} : (union property){.number = 0};
}
void GOMP_OFFLOAD_openacc_exec(void *kernel, size_t count, void **host, void **device, unsigned *shape, void *memory) {
  if (kernel == &no_kernel) fail("cannot run a kernel", "this device's pass lacks it");
  /* GCC 12 leaves a gap for data that is not present under `no_create`, and expects the host's address there. */
  if (library_version() == 1)
    for (size_t i = 0; i < count; i++)
      if (!device[i]) device[i] = host[i];
  GOMP_OFFLOAD_run(0, kernel, device, 0);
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
  return memmove(to, from, size), true;
}
bool GOMP_OFFLOAD_openacc_async_dev2host(int device, void *to, const void *from, size_t size, void *queue) {
  return memmove(to, from, size), true;
}
bool GOMP_OFFLOAD_openacc_async_dev2dev(int device, void *to, const void *from, size_t size, void *queue) {
  return memmove(to, from, size), true;
}
