/* libgomp's plugin for AMD holds one image for each GPU, and a second destroys the first. So each further image goes to
   a private copy of the plugin, and each kernel is launched by the copy that has it. Memory belongs to the driver,
   which they share. Later releases of libgomp add arguments, which are passed on whether they are there or not. */
#include <stdint.h>
#include <sys/stat.h>

struct range { uintptr_t start, end; };

/* One copy of the plugin, on one device. */
struct holder {
  struct holder *next;
  int device;
  void *plugin;      /* RTLD_NEXT for the real one */
  const void *image; /* null while it is free */
  struct range *entries;
  int entry_count;
};

static struct holder *holders;
static pthread_mutex_t holders_lock = PTHREAD_MUTEX_INITIALIZER;

#define ENTRY(plugin, name) ((__typeof__(&GOMP_OFFLOAD_##name))dlsym(plugin, "GOMP_OFFLOAD_" #name))
int GOMP_OFFLOAD_get_num_devices(unsigned requirements) OMPPD_VISIBLE;
bool GOMP_OFFLOAD_init_device(int device);
bool GOMP_OFFLOAD_openacc_async_synchronize(void *queue);

static void *new_copy(int device) {
  Dl_info real;
  struct stat status;
  dladdr(ENTRY(RTLD_NEXT, init_device), &real);
  int file = open(real.dli_fname, O_RDONLY | O_CLOEXEC);
  char *bytes = file < 0 || fstat(file, &status) ? MAP_FAILED : mmap(0, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (bytes == MAP_FAILED) fail("cannot read libgomp's plugin, for a second image on an AMD GPU", strerror(errno));
  void *copy = load_from_memory((struct omppd_blob){bytes, bytes + status.st_size}).handle;
  munmap(bytes, status.st_size);
  close(file);
  if (ENTRY(copy, get_num_devices)(0) <= device || !ENTRY(copy, init_device)(device))
    fail("cannot load a second image on an AMD GPU", "another copy of libgomp's plugin does not start");
  return copy;
}

/* libgomp holds the device's lock, so nothing else changes that device's holders. */
static struct holder *holder_of(int device, const void *image) {
  struct holder *found = 0;
  bool has_any = false;
  pthread_mutex_lock(&holders_lock);
  for (struct holder *each = holders; each; each = each->next) {
    has_any |= each->device == device;
    if (each->device == device && each->image == image) found = each;
  }
  pthread_mutex_unlock(&holders_lock);
  if (found || image) return found;
  found = calloc(1, sizeof *found);
  *found = (struct holder){.device = device, .plugin = has_any ? new_copy(device) : RTLD_NEXT};
  pthread_mutex_lock(&holders_lock);
  found->next = holders;
  holders = found;
  pthread_mutex_unlock(&holders_lock);
  return found;
}

static void hold(struct holder *holder, const void *image, const struct range *entries, int count) {
  size_t size = count * sizeof *entries;
  pthread_mutex_lock(&holders_lock);
  free(holder->entries);
  holder->entries = size ? memcpy(malloc(size), entries, size) : 0;
  holder->entry_count = count;
  holder->image = image;
  pthread_mutex_unlock(&holders_lock);
}

static void *plugin_with(void *kernel) {
  void *plugin = RTLD_NEXT;
  pthread_mutex_lock(&holders_lock);
  for (struct holder *each = holders; each; each = each->next)
    for (int i = 0; each->plugin != RTLD_NEXT && i < each->entry_count; i++)
      if (each->entries[i].start == (uintptr_t)kernel) plugin = each->plugin;
  pthread_mutex_unlock(&holders_lock);
  return plugin;
}

#pragma GCC visibility push(default)

int GOMP_OFFLOAD_load_image(int device, unsigned version, const void *image, struct range **entries, void *reverse,
                            void *indirect) {
  struct holder *holder = holder_of(device, 0);
  int count = ENTRY(holder->plugin, load_image)(device, version, image, entries, reverse, indirect);
  if (count >= 0) hold(holder, image, *entries, count);
  return count;
}

bool GOMP_OFFLOAD_unload_image(int device, unsigned version, const void *image) {
  struct holder *holder = holder_of(device, image);
  if (!holder) return true;
  hold(holder, 0, 0, 0);
  return ENTRY(holder->plugin, unload_image)(device, version, image);
}

/* A copy stays started, so that it can take another image if libgomp starts the device again. */
bool GOMP_OFFLOAD_fini_device(int device) {
  for (struct holder *each = holders; each; each = each->next)
    if (each->device == device && each->plugin == RTLD_NEXT) hold(each, 0, 0, 0);
  return ENTRY(RTLD_NEXT, fini_device)(device);
}

bool GOMP_OFFLOAD_can_run(void *kernel) {
  bool (*can_run)(void *) = ENTRY(plugin_with(kernel), can_run);
  return !can_run || can_run(kernel);
}

void GOMP_OFFLOAD_run(int device, void *kernel, void *record, void **arguments) {
  ENTRY(plugin_with(kernel), run)(device, kernel, record, arguments);
}

void GOMP_OFFLOAD_async_run(int device, void *kernel, void *record, void **arguments, void *task) {
  ENTRY(plugin_with(kernel), async_run)(device, kernel, record, arguments, task);
}

void GOMP_OFFLOAD_openacc_exec(void *kernel, size_t count, void **host, void **device, unsigned *shape, void *memory) {
  ENTRY(plugin_with(kernel), openacc_exec)(kernel, count, host, device, shape, memory);
}

/* The queues are the real plugin's. A copy's kernel waits for its turn, and then runs at once. */
void GOMP_OFFLOAD_openacc_async_exec(void *kernel, size_t count, void **host, void **device, unsigned *shape,
                                     void *memory, void *queue) {
  if (plugin_with(kernel) == RTLD_NEXT) {
    ENTRY(RTLD_NEXT, openacc_async_exec)(kernel, count, host, device, shape, memory, queue);
    return;
  }
  ENTRY(RTLD_NEXT, openacc_async_synchronize)(queue);
  GOMP_OFFLOAD_openacc_exec(kernel, count, host, device, shape, memory);
}

#pragma GCC visibility pop
