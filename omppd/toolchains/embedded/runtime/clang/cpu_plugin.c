/* libomptarget has no interface for a device of another's making. But its CPU device does all its work through a few
   routines of other libraries, and these stand in for them:

     memory     malloc, free, memcpy and memset
     images     LLVM's DynamicLibrary        */
#include "clang.h"

#include <sys/stat.h>
#include <unwind.h>

#define DYNAMIC_LIBRARY "_ZN4llvm3sys14DynamicLibrary"
#define PATH_AND_ERROR "EPKcPNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
#define OPEN DYNAMIC_LIBRARY "10getLibrary" PATH_AND_ERROR
#define OPEN_FOR_GOOD DYNAMIC_LIBRARY "19getPermanentLibrary" PATH_AND_ERROR
#define CLOSE DYNAMIC_LIBRARY "12closeLibraryERS1_"
#define LOOK_UP DYNAMIC_LIBRARY "18getAddressOfSymbolEPKc"

static const char CANNOT_START[] = "cannot start the embedded device";
static const char UNKNOWN_LIBRARY[] = "omppd does not know this build of libomptarget";

__thread bool wants_host_access, has_new_blocks;
static void *library; /* an address in libomptarget */
static bool shares_memory, reuses_blocks;

/* ---- Memory. ---- */

static bool is_in_virtual_function(void *caller) {
  void *function = _Unwind_FindEnclosingFunction(caller);
  struct range tables = relocated_part(library);
  for (void **word = (void **)tables.start; function && (char *)(word + 1) <= tables.end; word++)
    if (*word == function) return true;
  return false;
}

static bool follows_indirect_call(const unsigned char *caller) {
#if defined __x86_64__
  int32_t distance;
  memcpy(&distance, caller - 4, sizeof distance);
  bool is_direct = caller[-5] == 0xe8 || (caller[-6] == 0xff && caller[-5] == 0x15); /* or through the GOT */
  return !is_direct || !is_within(whole_object(library), caller + distance);
#else
  return ((const uint32_t *)caller)[-1] >> 26 != 0x25; /* bl */
#endif
}

/* libomptarget calls malloc for itself too, but only a device's allocator is a virtual function. Where that ends in a
   jump to malloc, the caller is whoever made the virtual call. */
static bool is_device_allocator(void *caller) {
  static __thread void *known_to_be, *known_not_to_be;
  if (caller != known_to_be && caller != known_not_to_be) {
    bool is =
        is_within(whole_object(library), caller) && (follows_indirect_call(caller) || is_in_virtual_function(caller));
    *(is ? &known_to_be : &known_not_to_be) = caller;
  }
  return caller == known_to_be;
}

/* An allocation does not say which item it is for, so it suits each that has its size. */
static size_t alignment_for(size_t size) {
  enum { MALLOC_ALIGNMENT = 16 };
  if (!current_construct || !current_construct->items) return alignment_of_bytes(size, MALLOC_ALIGNMENT);
  size_t alignment = keeps_alignment ? MALLOC_ALIGNMENT : 1;
  for (int i = 0; keeps_alignment && i < current_construct->origin.count; i++) {
    const struct item *item = &current_construct->items[i];
    if (item->size == size && alignment_on_host(item) > alignment) alignment = alignment_on_host(item);
  }
  return alignment;
}

static void *allocate(size_t size) {
  if (!is_device_allocator(__builtin_return_address(0))) return malloc(size);
  has_new_blocks = !reuses_blocks;
  return device_allocate(0, size, alignment_for(size), wants_host_access ? HOST_ACCESS : GUARDED);
}

static void release(void *memory) { is_device_address(memory) ? device_free(memory) : free(memory); }

static void *copy(void *to, const void *from, size_t size) {
  bool is_to_device = is_device_address(to), is_from_device = is_device_address(from);
  if (is_to_device && is_from_device) copy_on_device(to, from, size);
  else if (is_to_device) copy_to_device(to, from, size);
  else if (is_from_device) copy_from_device(to, from, size);
  else memcpy(to, from, size);
  return to;
}

static void *fill(void *to, int value, size_t size) {
  if (!is_device_address(to)) return memset(to, value, size);
  fill_on_device(to, value, size);
  return to;
}

/* ---- Images. libomptarget writes each to a temporary file, and then opens that. ---- */

static void *(*real_open)(const char *, void *), *(*real_open_for_good)(const char *, void *);
static void *(*real_look_up)(void **, const char *), (*real_close)(void **);

/* The handle of an image is its address with this bit set. */
enum { IS_IMAGE = 1 };

static bool is_image_file(const char *path) {
  return strrchr(path, '/') && !strncmp(strrchr(path, '/'), "/tmpfile", 8);
}

static void *open_image(const char *path) {
  struct stat status;
  int file = open(path, O_RDONLY | O_CLOEXEC);
  char *start = fstat(file, &status) ? MAP_FAILED : mmap(0, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) fail("cannot load a device", strerror(errno));
  close(file);
  /* libomptarget never removes it. */
  unlink(path);
  return (char *)device_load((struct omppd_blob){start, start + status.st_size}, shares_memory) + IS_IMAGE;
}

static void *open_library(const char *path, void *error) {
  return is_image_file(path) ? open_image(path) : real_open(path, error);
}

static void *open_for_good(const char *path, void *error) {
  return is_image_file(path) ? open_image(path) : real_open_for_good(path, error);
}

static struct image *loaded_image(void *handle) {
  /* LLVM's mark for a library that is not valid may have any address. */
  bool is_image = (uintptr_t)handle & IS_IMAGE && !is_within(whole_object(real_look_up), handle);
  return is_image ? (struct image *)((char *)handle - IS_IMAGE) : 0;
}

static void close_library(void **handle) {
  struct image *image = loaded_image(*handle);
  if (!image) return real_close(handle);
  struct omppd_blob file = image->file;
  device_unload(image);
  munmap((void *)file.start, file.end - file.start);
}

static void *look_up(void **handle, const char *name) {
  struct image *image = loaded_image(*handle);
  if (!image) return real_look_up(handle, name);
  void *address = device_symbol(image, name);
  bool is_kernel = address && !strncmp(name, "__omp_offloading_", 17) && !is_within(image->loaded.variables, address);
  if (is_kernel) return stub_for(address);
  struct range host = host_variable(name);
  if (address && host.start) pair_variable(host.start, address, host.end - host.start);
  return address;
}

static int is_temporary_file(struct dl_phdr_info *object, size_t size, void *unused) {
  return is_image_file(object->dlpi_name);
}

/* A file that will attach can be told by the routine with which it would load this run time. */
static int registers_by_itself(struct dl_phdr_info *object, size_t size, void *unused) {
  return calls(object->dlpi_phdr, "__tgt_register_lib") && !calls(object->dlpi_phdr, "memfd_create");
}

bool take_over_cpu_device(void *libomptarget, bool is_shared) {
  /* An image from the compiler alone, or from omppd 0.1, is already at work in this process. */
  if (dl_iterate_phdr(is_temporary_file, 0)) return false;
  /* Up to Clang 21 the device's calls of malloc cannot be told from others. From 23 kernels read their arguments in the
     host's memory. */
  if (__clang_major__ != 22) {
    if (is_sanitized) fail(CANNOT_START, "--omppd-sanitize needs Clang 22, or GCC");
    return false;
  }
  library = libomptarget, shares_memory = is_shared;
  Dl_info info;
  dladdr(library, &info);
  void *handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  real_open = dlsym(handle, OPEN), real_open_for_good = dlsym(handle, OPEN_FOR_GOOD);
  real_look_up = dlsym(handle, LOOK_UP), real_close = dlsym(handle, CLOSE);

  const struct redirection needed[] = {{LOOK_UP, look_up}, {0}};
  const struct redirection opening[] = {{OPEN, open_library}, {OPEN_FOR_GOOD, open_for_good}, {0}};
  if (!real_look_up || !redirect(library, needed) || !redirect(library, opening)) fail(CANNOT_START, UNKNOWN_LIBRARY);
  redirect(library, (struct redirection[]){{CLOSE, close_library}, {0}});
  if (shares_memory) return true;

  const struct redirection memory[] = {
      {"malloc", allocate}, {"free", release}, {"memcpy", copy}, {"memset", fill}, {0}};
  if (redirect(library, memory) < 4) fail(CANNOT_START, UNKNOWN_LIBRARY);
  /* libomptarget would keep small blocks for later mappings. It reads this when the first images are registered. */
  reuses_blocks = dl_iterate_phdr(registers_by_itself, 0);
  setenv("LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD", "0", true);
  return true;
}
