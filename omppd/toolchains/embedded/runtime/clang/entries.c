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
