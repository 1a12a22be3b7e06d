/* Images, copies and launches. A device that shares the host's memory is only a thread; any other is a process. */
#include "internal.h"

__thread const struct construct *current_construct;
const struct launch *current_launch;
bool is_sanitized, keeps_alignment;

static pthread_mutex_t images_lock = PTHREAD_MUTEX_INITIALIZER;
static struct image *images, *to_unload;

void add_module(const struct omppd_module *module, struct omppd_hooks *hooks, const void *inside) {
  bool is_instrumented = hooks && hooks->is_used;
  is_sanitized |= is_instrumented, keeps_alignment |= module->assumes_alignment;
  offer_program(module);
  if (is_instrumented) watch_object(hooks, inside);
}

static bool is_debugged(void) {
  char text[4096] = "", path[PATH_SIZE];
  int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  bool was_read = read(file, text, sizeof text - 1) > 0;
  close(file);
  const char *field = was_read ? strstr(text, "TracerPid:") : 0;
  int tracer = field ? atoi(field + strlen("TracerPid:")) : 0;
  if (!tracer) return false;
  snprintf(path, sizeof path, "/proc/%d/comm", tracer);
  memset(text, 0, sizeof text);
  file = open(path, O_RDONLY | O_CLOEXEC);
  was_read = read(file, text, sizeof text - 1) > 0;
  close(file);
  return was_read && (strstr(text, "gdb") || strstr(text, "lldb"));
}

bool must_share_memory(void) {
  /* These sanitizers follow all of a program's memory and threads, in one process. */
  if (dlsym(RTLD_DEFAULT, "__tsan_acquire") || dlsym(RTLD_DEFAULT, "__msan_init")) return true;
  /* A debugger follows one process unless it is told otherwise, and would miss breakpoints in kernels. */
  if (getenv("OMPPD_DEVICE_PROCESS") || !is_debugged()) return false;
  fputs("omppd: note: under a debugger the embedded device shares the program's memory, and checks nothing;"
        " set OMPPD_DEVICE_PROCESS=1 to keep its own process\n",
        stderr);
  return true;
}

/* ---- Images. ---- */

/* During a request. */
static void finish_unloading(void) {
  pthread_mutex_lock(&images_lock);
  struct image *image = to_unload;
  to_unload = 0;
  pthread_mutex_unlock(&images_lock);
  for (struct image *next; image; image = next) {
    unpair_variables(image->loaded.range);
    box->image = image->loaded;
    request(UNLOAD);
    next = image->next;
    free(image);
  }
}

static struct loaded_image load_in_process(struct omppd_blob file) {
  begin_request();
  finish_unloading();
  for (const char *next = file.start; next < file.end; next += TEXT_SIZE) {
    box->size = file.end - next < TEXT_SIZE ? file.end - next : TEXT_SIZE;
    memcpy(box->text, next, box->size);
    request(APPEND_TO_IMAGE);
  }
  request(LOAD);
  struct loaded_image loaded = box->image;
  end_request();
  return loaded;
}

struct image *device_load(struct omppd_blob file, bool shares_memory) {
  struct image *image = malloc(sizeof *image);
  *image = (struct image){0, shares_memory ? load_image(file) : load_in_process(file), file, shares_memory};
  keeps_alignment |= !image->loaded.hooks;
  pthread_mutex_lock(&images_lock);
  image->next = images, images = image;
  pthread_mutex_unlock(&images_lock);
  return image;
}

void device_unload(struct image *image) {
  pthread_mutex_lock(&images_lock);
  struct image **place = &images;
  while (*place != image) place = &(*place)->next;
  *place = image->next;
  bool shares_memory = image->shares_memory;
  if (!shares_memory) image->next = to_unload, to_unload = image;
  pthread_mutex_unlock(&images_lock);
  if (shares_memory) unload_image(&image->loaded), free(image);
  /* A program may exit while a kernel runs, even from a signal handler in the thread that waits for it. */
  else if (try_to_begin_request()) finish_unloading(), end_request();
}

struct image *image_at(const void *address) {
  pthread_mutex_lock(&images_lock);
  struct image *image = images;
  while (image && !is_within(image->loaded.range, address)) image = image->next;
  pthread_mutex_unlock(&images_lock);
  return image;
}

static void *find(enum message message, const struct image *image, const char *name, void *variable) {
  begin_request();
  box->image = image->loaded, box->address = variable;
  snprintf(box->text, TEXT_SIZE, "%s", name);
  request(message);
  void *found = box->address;
  end_request();
  return found;
}

void *device_symbol(const struct image *image, const char *name) {
  return image->shares_memory ? dlsym(image->loaded.handle, name) : find(FIND_SYMBOL, image, name, 0);
}

void *device_slot(const struct image *image, void *variable) {
  return image->shares_memory ? slot_of_variable(image->loaded.range.start, variable)
                              : find(FIND_SLOT, image, "", variable);
}

/* ---- Copies. The host reaches the device's memory by itself, and asks for what lies in images or on its heap. ---- */

bool is_device_address(const void *address) {
  const struct image *image = is_in_memory(address) ? 0 : image_at(address);
  return is_in_memory(address) || is_in_device_area(address) || (image && !image->shares_memory);
}

void check_host_address(const void *address) {
  if (!is_in_memory(address)) return;
  lock_memory();
  const struct block *block = block_at_or_below(address);
  bool is_shared = block && block->placement == HOST_ACCESS;
  unlock_memory();
  if (!is_shared) report_misplaced_copy(address);
}

static char *checked_alias(const char *address, size_t size) {
  lock_memory();
  const struct block *block = block_at_or_below(address);
  bool is_valid = block && block->life == LIVE && size <= block->extent && address + size <= block->start + block->size;
  unlock_memory();
  if (!is_valid) report_bad_copy(address, size);
  return alias + (address - base);
}

static void transfer(enum message message, char *device, char *host, size_t size) {
  begin_request();
  for (size_t done = 0; done < size; done += TEXT_SIZE) {
    size_t part = size - done < TEXT_SIZE ? size - done : TEXT_SIZE;
    box->address = device + done, box->size = part;
    if (message == WRITE) memcpy(box->text, host + done, part);
    request(message);
    if (message == READ) memcpy(host + done, box->text, part);
  }
  end_request();
}

/* Shared memory gets huge pages only on request, each around a small page that it has. Linux before 6.1 declines. */
static void ask_for_huge_pages(char *start, size_t size) {
  enum { COLLAPSE = 25, HUGE_PAGE = 2 << 20 };
  for (char *page = start + -(uintptr_t)start % HUGE_PAGE; page + HUGE_PAGE <= start + size; page += HUGE_PAGE) {
    (void)*(volatile char *)page;
    if (madvise(page, HUGE_PAGE, COLLAPSE)) return;
  }
}

/* One call in place of a fault for each page. */
static void populate(char *start, size_t size) {
  enum { POPULATE_WRITE = 23, LARGE = 1 << 16 };
  size_t into_page = (uintptr_t)start % getpagesize();
  ask_for_huge_pages(start, size);
  if (size >= LARGE) madvise(start - into_page, size + into_page, POPULATE_WRITE);
}

void copy_to_device(void *to, const void *from, size_t size) {
  if (!size) return;
  if (is_in_memory(to)) {
    char *seen = checked_alias(to, size);
    populate(seen, size);
    memcpy(seen, from, size);
  } else {
    transfer(WRITE, to, (char *)from, size);
  }
  if (is_sanitized) note_copy_to_device(to, size);
}

void copy_from_device(void *to, const void *from, size_t size) {
  if (!size) return;
  if (is_in_memory(from)) memcpy(to, checked_alias(from, size), size);
  else transfer(READ, (char *)from, to, size);
  if (is_sanitized) note_copy_from_device(to, from, size);
}

void copy_on_device(void *to, const void *from, size_t size) {
  char *buffer = malloc(size);
  if (!buffer) fail("cannot copy on the embedded device", strerror(errno));
  copy_from_device(buffer, from, size);
  copy_to_device(to, buffer, size);
  free(buffer);
}

void fill_on_device(void *to, int value, size_t size) {
  char *buffer = malloc(size);
  if (!buffer) fail("cannot fill memory of the embedded device", strerror(errno));
  copy_to_device(to, memset(buffer, value, size), size);
  free(buffer);
}

/* ---- Launches, one at a time. ---- */

/* A kernel has a thread of its own, or it would nest in the host's team and leave its limits behind. */
static struct kernel_thread {
  pthread_mutex_t lock;
  bool has_started;
  struct turns turns;
  const struct launch *launch;
  void **arguments;
} thread = {PTHREAD_MUTEX_INITIALIZER};

static void *run_kernels(void *unused) {
  for (;; pass_turn(&thread.turns, HOST)) {
    while (!await_turn(&thread.turns, DEVICE)) {}
    run_kernel(thread.launch, thread.arguments);
  }
  return 0;
}

static void forget_thread(void) { thread = (struct kernel_thread){PTHREAD_MUTEX_INITIALIZER}; }
__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(0, 0, forget_thread); }

static void launch_on_thread(const struct launch *launch, void **arguments) {
  pthread_mutex_lock(&thread.lock);
  if (!thread.has_started) start_kernel_thread(run_kernels);
  thread.has_started = true, thread.launch = launch, thread.arguments = arguments;
  pass_turn(&thread.turns, DEVICE);
  while (!await_turn(&thread.turns, HOST)) {}
  pthread_mutex_unlock(&thread.lock);
}

void device_launch(const struct launch *launch, void **arguments) {
  if (launch->count > MOST_ARGUMENTS) fail("cannot run a kernel", "the embedded device takes 1024 arguments at most");
  if (image_at(launch->kernel)->shares_memory) return launch_on_thread(launch, arguments);
  begin_request();
  box->launch = *launch;
  memcpy(box->text, arguments, launch->count * sizeof *arguments);
  current_launch = launch;
  request(LAUNCH);
  current_launch = 0;
  end_request();
}
