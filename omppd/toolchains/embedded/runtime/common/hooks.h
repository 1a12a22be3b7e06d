/* Code that was compiled with --omppd-sanitize reports its accesses to whoever has filled in this table. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WIDTHS = 5 }; /* of 1, 2, 4, 8 and 16 bytes */

/* Of a byte of device memory. Fresh pages hold the first. A kernel may read any with the bit of the second. */
enum state { UNWRITTEN, AGREED = 1, HOST_NEWER = 2, OUTSIDE = 4, DEVICE_NEWER = 8 | AGREED, COPIED_UNWRITTEN = 16 };

/* An address's owner is the number of the last team that used it, and behind that one of these. */
enum { WAS_READ, WAS_WRITTEN, READ_BY_SEVERAL, USE_BITS = 2 };

/* With this an image settles the usual access by itself. device/accesses.c fills it in. */
struct shortcut {
  const char *memory;
  size_t elements[WIDTHS]; /* that it has room for */
  unsigned char *states;
  uint32_t *owners[WIDTHS];
  ptrdiff_t team; /* from the thread pointer to the address of the thread's `struct team` */
};

struct team {
  uint32_t signature; /* what it leaves on an address that it reads */
  uint32_t first;     /* any lower owner is of an earlier launch */
  uint32_t number;
};

struct omppd_hooks {
  void (*read[WIDTHS])(const void *), (*write[WIDTHS])(const void *);
  void (*read_range)(const void *, size_t), (*write_range)(const void *, size_t);
  void (*atomic)(const void *, size_t, bool reads, bool writes);
  void (*synchronize)(void);
  void (*enter_function)(void);
  void (*may_write)(const void *); /* from there on, for an unknown length */
  struct shortcut shortcut;
  bool is_used; /* by some unit of this linked file */
};

/* Defines read_1 to write_16 from the inline functions on_read and on_write, so that each knows its width. */
#define DEFINE_WIDTH(n) \
  static void read_##n(const void *address) { on_read(address, n); } \
  static void write_##n(const void *address) { on_write(address, n); }
#define DEFINE_WIDTHS DEFINE_WIDTH(1) DEFINE_WIDTH(2) DEFINE_WIDTH(4) DEFINE_WIDTH(8) DEFINE_WIDTH(16)
#define EACH_WIDTH(access) {access##_1, access##_2, access##_4, access##_8, access##_16}

/* The host and the device each have their own. */
extern const struct omppd_hooks watcher;

/* Fills in the table of the linked file that holds `inside`, and watches its calls of the C library too. */
void watch_object(struct omppd_hooks *hooks, const void *inside);
