/* Stands between a module's GPU images and libgomp. Each image gets its own host table, and is registered only when the
   gate of its maker has chosen it; see gate.c. */
#include "load.h"

#include <link.h>

#include "gate.h"

extern OMPPD_HIDDEN struct omppd_gpu *const omppd_gpus[];
extern OMPPD_HIDDEN const struct omppd_maker omppd_makers[];
extern OMPPD_HIDDEN const bool omppd_needs_image;

enum { MOST_MAKERS = 2, NO_TYPE = 0 };
static struct { struct omppd_applicant applicant; void *gate; } enrolments[MOST_MAKERS];

OMPPD_HIDDEN void omppd_register_gpu(unsigned version, struct omppd_gpu *gpu, int type, const void *image) {
  gpu->version = version;
  gpu->image = image;
  /* From GCC 13, libgomp must learn what an image requires before it counts the devices. */
  GOMP_offload_register_ver(version, omppd_fill(gpu->table), NO_TYPE, image);
  GOMP_offload_unregister_ver(version, gpu->table->bounds, NO_TYPE, image);
}

OMPPD_HIDDEN void omppd_unregister_gpu(unsigned version, struct omppd_gpu *gpu, int type, const void *image) {
  if (gpu->is_registered) GOMP_offload_unregister_ver(version, gpu->table->bounds, type, image);
}

static void use(int type, const char *isa) {
  for (struct omppd_gpu *const *each = omppd_gpus; *each; each++) {
    struct omppd_gpu *gpu = *each;
    if (gpu->type != type || strcmp(gpu->isa, isa)) continue;
    gpu->is_registered = true;
    GOMP_offload_register_ver(gpu->version, gpu->table->bounds, type, gpu->image);
  }
}

static const char *path_of(void *library) {
  struct link_map *map;
  return dlinfo(library, RTLD_DI_LINKMAP, &map) ? "" : map->l_name;
}

static bool is_from_memory(const char *path) { return !strncmp(path, "/proc/", strlen("/proc/")); }

/* As libgomp would find it, which may look beside itself. */
static void *open_plugin(const char *name) {
  void *plugin = dlopen(name, RTLD_NOW), *libgomp = plugin ? 0 : dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const char *end = libgomp ? strrchr(path_of(libgomp), '/') : 0;
  if (!end) return plugin;
  char path[OMPPD_PATH_ROOM];
  snprintf(path, sizeof path, "%.*s/%s", (int)(end - path_of(libgomp)), path_of(libgomp), name);
  return dlopen(path, RTLD_NOW);
}

/* The gate names its dependency with a run of `#`, for which this puts the real plugin's path. */
static void *load_gate(struct omppd_blob blob, const char *real_path) {
  size_t size = blob.end - blob.start;
  char *copy = memcpy(malloc(size), blob.start, size), room[OMPPD_PATH_ROOM];
  strcpy(memmem(copy, size, memset(room, '#', sizeof room), sizeof room), real_path);
  void *gate = load_from_memory((struct omppd_blob){copy, copy + size}).handle;
  free(copy);
  return gate;
}

/* A gate that came after the real plugin does not answer to its name. */
static void *late_gate(void *real) {
  struct link_map *map;
  dlinfo(real, RTLD_DI_LINKMAP, &map);
  void *entry = dlsym(real, "GOMP_OFFLOAD_get_type");
  for (; map; map = map->l_next) {
    void *library = is_from_memory(map->l_name) ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD) : 0;
    if (library && dlsym(library, "omppd_enrol_1") && dlsym(library, "GOMP_OFFLOAD_get_type") == entry) return library;
    if (library) dlclose(library);
  }
  return 0;
}

/* Null if there is no real plugin to stand before, or no way to load a gate. */
static void *find_gate(const struct omppd_maker *maker, bool *is_late) {
  void *plugin = maker->gate.start == maker->gate.end ? 0 : open_plugin(maker->plugin);
  if (!plugin || dlsym(plugin, "omppd_enrol_1")) return plugin;
  char path[OMPPD_PATH_ROOM];
  bool fits = snprintf(path, sizeof path, "%s", path_of(plugin)) < (int)sizeof path;
  dlclose(plugin);
  if (!fits || is_from_memory(path) || access("/proc/self/fd", X_OK)) return 0;
  void *still_open = dlopen(maker->plugin, RTLD_LAZY | RTLD_NOLOAD), *gate = still_open ? late_gate(still_open) : 0;
  *is_late = still_open;
  return gate ? gate : load_gate(maker->gate, path);
}

/* From GCC 13, libgomp frees an image that is unloaded but keeps a pointer into it, and crashes at its next lookup. */
static void stay_loaded(void) {
  enum { LIBGOMP_VERSION_SHIFT = 16, OF_GCC_13 = 2 };
  Dl_info module;
  struct link_map *map;
  if (omppd_gpus[0]->version >> LIBGOMP_VERSION_SHIFT < OF_GCC_13) return;
  bool is_library = dladdr1(enrolments, &module, (void **)&map, RTLD_DL_LINKMAP) && map->l_name[0];
  if (is_library) dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* After the images' own constructors, which stand earlier in the link. */
__attribute__((constructor(101))) static void enrol(void) {
  for (int i = 0; omppd_makers[i].plugin; i++) {
    const struct omppd_maker *maker = &omppd_makers[i];
    bool is_late = false;
    void *gate = enrolments[i].gate = find_gate(maker, &is_late);
    enrolments[i].applicant = (struct omppd_applicant){.isas = maker->isas, .needs_image = omppd_needs_image, .use = use};
    if (gate && maker->isas[0]) stay_loaded();
    if (gate) ((omppd_enroller *)dlsym(gate, "omppd_enrol_1"))(&enrolments[i].applicant, is_late);
    else if (maker->isas[0]) use(maker->type, maker->isas[0]);
  }
  dlerror(); /* a failed look is none of the program's business */
}

__attribute__((destructor(101))) static void withdraw(void) {
  for (int i = 0; i < MOST_MAKERS; i++)
    if (enrolments[i].gate) ((omppd_withdrawer *)dlsym(enrolments[i].gate, "omppd_withdraw_1"))(&enrolments[i].applicant);
}
