/* The embedded device, as each compiler's part of the run time sees it. */
#pragma once
#include "../common/load.h"
#include "../common/protocol.h"

#define EXPORTED __attribute__((visibility("default")))

/* ---- What the program asked for. ---- */

enum direction { ALLOC, TO, FROM, TOFROM };

/* Enough to name a construct, or one of its items, should a report need it. */
struct origin {
  enum { UNKNOWN, TARGET, TARGET_DATA, ENTER_DATA, EXIT_DATA, DEVICE_ROUTINE, DECLARE_TARGET } what;
  bool is_openacc, is_implicit;
  enum direction direction;
  const void *caller;  /* an address in the host's call of the OpenMP run time */
  const void *kernel;  /* as the host knows it */
  const char *name;    /* of the item, in the compiler's own form */
  int position, count; /* of the item among the construct's */
};

struct item {
  char *host;
  size_t size; /* 0 for a pointer or value that is passed as it is */
  struct origin origin;
  size_t alignment; /* that it asks for, where the compiler says */
};

struct construct {
  struct origin origin;
  const struct item *items;
};

/* The one that this thread is in, if any. */
extern __thread const struct construct *current_construct;

enum { TEXT_LIMIT = 256 };
struct description {
  char place[TEXT_LIMIT], name[TEXT_LIMIT];
};
/* Each compiler's part defines this. It leaves empty what it does not know. `place` may already hold the caller's. */
void describe_origin(const struct origin *, struct description *);

/* ---- core.c ---- */

/* `hooks` and `inside` are of the linked file that holds `module`. */
void add_module(const struct omppd_module *module, struct omppd_hooks *hooks, const void *inside);
/* Whether the program's code has been instrumented. */
extern bool is_sanitized;
/* Whether a block must be aligned as on a GPU, even if that leaves room behind its end. */
extern bool keeps_alignment;
/* Whether this module's devices cannot have a process of their own, because of how the program is run. */
bool must_share_memory(void);

struct image {
  struct image *next;
  struct loaded_image loaded;
  struct omppd_blob file; /* it must last until the image is unloaded */
  bool shares_memory;
};

struct image *device_load(struct omppd_blob, bool shares_memory);
void device_unload(struct image *);
void *device_symbol(const struct image *, const char *name);
void *device_slot(const struct image *, void *variable);
/* Null for any other address. */
struct image *image_at(const void *address);
void device_launch(const struct launch *, void **arguments);

/* For a device with a process of its own. */
bool is_device_address(const void *);
void copy_to_device(void *to, const void *from, size_t);
void copy_from_device(void *to, const void *from, size_t);
void copy_on_device(void *to, const void *from, size_t);
void fill_on_device(void *to, int value, size_t);
/* Stops the program if it has given a copy this for an address of the host's, and it is not. */
void check_host_address(const void *address);

/* ---- memory.c ---- */

enum { GPU_ALIGNMENT = 64 };

enum placement {
  GUARDED,     /* it ends where a page does, and the next is closed */
  PACKED,      /* for the run time's own records, which come and go at every launch */
  HOST_ACCESS, /* the host may use it too */
};

static inline size_t rounded(size_t size, size_t unit) { return (size + unit - 1) & -unit; }
/* `size` bytes, with `lead` more before them. Returns the start of the lead, or null. */
void *device_allocate(size_t lead, size_t size, size_t alignment, enum placement);
void device_free(void *);
/* What the host's copy has, as far as a program may count on it. */
static inline size_t alignment_on_host(const struct item *item) {
  uintptr_t bits = (uintptr_t)item->host | GPU_ALIGNMENT;
  return bits & -bits;
}
/* For memory whose type is unknown. One that may be an array of words gets no room behind it, and any other `usual`. */
static inline size_t alignment_of_bytes(size_t size, size_t usual) { return keeps_alignment || size % 4 ? usual : 1; }
/* Says what the bytes from `start` to the end of its block hold. Does nothing if the block has been labelled. */
void label_block(void *start, const struct item *);

/* ---- copies.c ---- */

/* Before the host's code can have changed it. */
void remember_variable(void *host, size_t);
void forget_variables(struct range host_object);
void pair_variable(void *host, void *device, size_t);
