/* What omppd generates at link time, and the run time that reads it. It includes no system header, so that it compiles fast. */
#pragma once
#include "../../embedded/runtime/common/module.h"

#define OMPPD_HIDDEN __attribute__((visibility("hidden")))
#define OMPPD_VISIBLE __attribute__((visibility("default")))
#define OMPPD_LINK_BIT (1ul << 63)

enum { OMPPD_NVPTX = 5, OMPPD_AMDGCN = 8 }; /* libgomp's device types */

/* An entry of some unit's table, or else spare storage for what only the other side has. */
struct omppd_row {
  void *const *entry;
  void *spare;
  unsigned long size;
  int is_link;
};

struct omppd_table {
  const struct omppd_row *kernels, *variables, *indirect;
  unsigned long kernel_count, variable_count, indirect_count;
  void **words;
  void **bounds[6]; /* into `words`, as libgomp wants a host table */
};

struct omppd_gpu {
  struct omppd_table *table;
  int type;
  const char *isa;
  /* The rest is filled in when the program starts. */
  unsigned version;
  const void *image;
  int is_registered;
};

/* A maker of GPUs whose plugin the embedded device has not replaced. */
struct omppd_maker {
  const char *plugin;
  int type;
  struct omppd_blob gate;
  const char *const *isas; /* of each image, up to a null one */
};
enum { OMPPD_PATH_ROOM = 1024 };

/* A kernel that has other teams or threads on one GPU than the host pass asks for. The numbers are rows of its table. */
struct omppd_launch {
  const struct omppd_gpu *gpu;
  unsigned long kernel;
  unsigned long witness; /* a spare variable, which a device has only if it has this image */
  int teams, threads;
};
enum { OMPPD_AS_ON_HOST = -1, OMPPD_ARGUMENT_WORDS = 16 };

struct omppd_device { const char *name; struct omppd_blob image; };

struct omppd_embedded {
  struct omppd_table *table;
  const struct omppd_device *devices; /* up to one with no name */
  struct omppd_device no_devices;     /* a plugin for the other slot, unless a real GPU needs that */
  struct omppd_module common;
};

/* An embedded device's image exports this. */
struct omppd_image {
  struct omppd_table *table;
  int emulated_type;
  int index; /* among the embedded devices */
  int count_at_end; /* their count if libgomp numbers them after a real GPU's, else 0 */
};

void GOMP_offload_register_ver(unsigned version, const void *host_table, int type, const void *image);
void GOMP_offload_unregister_ver(unsigned version, const void *host_table, int type, const void *image);
OMPPD_HIDDEN void *omppd_fill(struct omppd_table *);
