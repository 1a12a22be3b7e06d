/* A linked file attaches here, with the table in which Clang lists its kernels, variables and requirements. */
#include "clang.h"

enum { REQUIREMENTS = 0x10, UNIFIED_SHARED_MEMORY = 8 };

struct entry {
  uint64_t reserved;
  uint16_t version, kind;
  uint32_t flags;
  char *address, *name;
  uint64_t size, data;
  void *more;
};
/* Up to Clang 19. */
struct short_entry {
  char *address, *name;
  size_t size;
  int32_t flags, data;
};

static struct attached {
  struct attached *next;
  struct omppd_blob entries;
} *attached;
static bool is_taken_over, shares_memory;

static bool next_entry(struct omppd_blob *entries, struct entry *entry) {
  if (entries->start >= entries->end) return false;
  const struct entry *first = (const struct entry *)entries->start;
  const struct short_entry *old = (const struct short_entry *)entries->start;
  bool is_long = !first->reserved && first->version == 1 && first->kind == 1;
  *entry = is_long ? *first : (struct entry){0, 0, 0, old->flags, old->address, old->name, old->size, old->data};
  entries->start += is_long ? sizeof *first : sizeof *old;
  return true;
}

struct range host_variable(const char *name) {
  struct entry entry;
  for (const struct attached *each = attached; each; each = each->next)
    for (struct omppd_blob left = each->entries; next_entry(&left, &entry);)
      if (entry.size && !entry.flags && !strcmp(entry.name, name))
        return (struct range){entry.address, entry.address + entry.size};
  return (struct range){0};
}

static bool requires_unified_memory(struct omppd_blob entries) {
  for (struct entry entry; next_entry(&entries, &entry);)
    if (entry.flags == REQUIREMENTS && entry.data & UNIFIED_SHARED_MEMORY) return true;
  return false;
}

/* ---- Registration. libomptarget remembers a closed library's table and variables by their addresses, and confuses
   them with those of the next library there. So it gets a copy of each table, whose address is never used again. ---- */

struct listed_image {
  struct omppd_blob file, entries;
};
struct descriptor {
  int32_t count;
  struct listed_image *images;
  struct omppd_blob entries;
};

/* The loader's lock guards it, since only constructors and destructors use it. */
static struct registration {
  struct registration *next;
  const struct descriptor *original; /* null once it is closed */
  struct descriptor copy;
  struct omppd_blob variables; /* the entries that devices may still have paired */
  struct range library; /* an entry may name a variable of another file, which stays */
} *registrations;

static struct {
  void (*__tgt_register_lib)(const struct descriptor *), (*__tgt_unregister_lib)(const struct descriptor *);
  void (*__tgt_rtl_init)(void), (*__tgt_rtl_deinit)(void);
  int (*omp_get_num_devices)(void), (*omp_target_is_present)(const void *, int);
  int (*omp_target_disassociate_ptr)(const void *, int);
} real;

static void *duplicate(const void *start, size_t size) { return memcpy(malloc(size + 1), start, size); }

/* Not at the closing itself, which may be the program's end, since asking a device starts it. */
static void unpair_closed_variables(void) {
  struct entry entry;
  for (struct registration *each = registrations; each; each = each->next)
    while (!each->original && next_entry(&each->variables, &entry))
      if (entry.size && !shares_memory && is_within(each->library, entry.address))
        for (int device = 0; device < real.omp_get_num_devices(); device++)
          if (real.omp_target_is_present(entry.address, device)) real.omp_target_disassociate_ptr(entry.address, device);
}

static void register_images(const struct descriptor *original) {
  size_t size = original->entries.end - original->entries.start;
  const char *start = duplicate(original->entries.start, size);
  struct descriptor copy = {
      original->count, duplicate(original->images, original->count * sizeof *original->images), {start, start + size}};
  for (int i = 0; i < copy.count; i++) copy.images[i].entries = copy.entries;
  struct registration added = {registrations, original, copy, copy.entries, whole_object(original)};
  registrations = duplicate(&added, sizeof added);
  /* libomptarget never frees the devices that it makes here, and LeakSanitizer would blame the program. */
  void (*disable)(void) = dlsym(RTLD_DEFAULT, "__lsan_disable"), (*enable)(void) = dlsym(RTLD_DEFAULT, "__lsan_enable");
  if (disable) disable();
  /* libomptarget shuts down with its last library, and then answers no question. */
  real.__tgt_rtl_init();
  unpair_closed_variables();
  real.__tgt_register_lib(&registrations->copy);
  real.__tgt_rtl_deinit();
  if (disable) enable();
}

static void unregister_images(const struct descriptor *original) {
  struct registration *found = registrations;
  while (found && found->original != original) found = found->next;
  real.__tgt_unregister_lib(found ? &found->copy : original);
  if (found) found->original = 0;
}

static void intercept_registration(void *libomptarget, const void *inside) {
  Dl_info info;
  dladdr(libomptarget, &info);
  void *handle = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
#define FIND(name) real.name = dlsym(handle, #name)
  FIND(__tgt_register_lib), FIND(__tgt_unregister_lib), FIND(__tgt_rtl_init), FIND(__tgt_rtl_deinit);
  FIND(omp_get_num_devices), FIND(omp_target_is_present), FIND(omp_target_disassociate_ptr);
  const struct redirection routines[] = {
      {"__tgt_register_lib", register_images}, {"__tgt_unregister_lib", unregister_images}, {0}};
  redirect(inside, routines);
}

/* ---- Attaching. ---- */

/* `libomptarget` is any address in that library. */
EXPORTED void omppd_attach_to_libomptarget(const struct omppd_module *module, struct omppd_hooks *hooks,
                                           const struct omppd_blob *entries, void *libomptarget) {
  static bool has_decided;
  bool is_unified = module->unified || requires_unified_memory(*entries);
  if (!has_decided) {
    shares_memory = is_unified || must_share_memory();
    is_taken_over = take_over_cpu_device(libomptarget, shares_memory);
    has_decided = true;
  }
  if (!is_taken_over) return;
  if (is_unified && !shares_memory)
    fail("cannot load a library that needs unified memory", "the embedded device has already been set up without it");
  add_module(module, hooks, module);
  intercept_constructs(libomptarget, module);
  intercept_registration(libomptarget, module);
  if (!is_sanitized) return;
  struct attached *added = malloc(sizeof *added);
  *added = (struct attached){attached, *entries};
  attached = added;
  struct entry entry;
  for (struct omppd_blob left = *entries; next_entry(&left, &entry);)
    if (entry.size && !entry.flags) remember_variable(entry.address, entry.size);
}

EXPORTED void omppd_detach_from_libomptarget(const struct omppd_blob *entries) {
  forget_variables(whole_object(entries->start));
  /* Its entry stays, since another thread may be reading the list. */
  for (struct attached *each = attached; each; each = each->next)
    if (each->entries.start == entries->start) each->entries = (struct omppd_blob){0};
}
