/* The file that the program and the device's process share: a mailbox, and then three spans of equal size.

     memory      The device's. Its process maps this at `base`, where the program has only an inaccessible range.
     states      For --omppd-sanitize: one for each byte of memory.
     snapshots   Likewise: each byte's value when host and device last agreed on it. */
#pragma once
#include <stdint.h>

#include "kernels.h"
#include "turns.h"

enum { MAILBOX_SIZE = 2 << 20, SPANS = 3, DEVICE_DESCRIPTOR = 3 };
enum { TEXT_SIZE = 1 << 18, MOST_CHANGES = 4096, MOST_VARIABLES = 4096, MOST_FRAMES = 48 };

/* The first part of memory is always open, and is packed. In the rest each block has pages of its own. */
static inline size_t pool_size(size_t span) { return span / 4; }

/* What unwritten memory holds, except in the middle of a large block, whose pages are left untouched. A byte that
   differs was written by code that is not instrumented. */
enum { POISON_PERIOD = 256 };
static inline unsigned char poison(size_t offset) { return 0xa0 | (offset % POISON_PERIOD * 0x9e3779b1u >> 13 & 0x1f); }

enum message {
  /* From the host. */
  PROTECT,
  APPEND_TO_IMAGE,
  LOAD,
  UNLOAD,
  FIND_SYMBOL,
  FIND_SLOT,
  READ,
  WRITE,
  LAUNCH,
  FORK,
  QUIT,
  CONTINUE,
  /* From the device. All but the first wait for CONTINUE. */
  DONE,
  OUTPUT,
  EXIT,
  FAULT,
};

struct fault {
  enum { SIGNAL, STACK_OVERFLOW, BAD_CALL, OUTSIDE_SECTION, UNWRITTEN_READ, STALE_READ, RACE } kind;
  int signal;
  char *address;
  size_t size;
  enum { USES, READS, WRITES } access;
  int team, other_team;
  bool other_wrote;
  char *holder, *held; /* the word among the images' variables that points nearest below `address`, and its value */
  int frame_count;
  void *frames[MOST_FRAMES]; /* each is within an instruction */
};

struct mailbox {
  struct turns turns;
  enum message message;
  int change_count;
  char *address;
  size_t size;
  struct launch launch;
  struct loaded_image image;

  pthread_mutex_t alive; /* the device holds it until it ends */
  bool is_ready, is_sanitized, has_states;
  char *base;
  char *host_area, *device_area; /* each process's own mappings lie below these */
  size_t span;

  struct fault fault;
  /* The device makes these before it reads the message. */
  struct change {
    char *start;
    size_t size;
    bool is_open;
  } changes[MOST_CHANGES];
  /* `declare target` variables lie in images, so each borrows the states of a block of memory. */
  int variable_count;
  struct variable {
    struct range range;
    size_t offset;
  } variables[MOST_VARIABLES];
  _Alignas(16) char text[TEXT_SIZE];
};
_Static_assert(sizeof(struct mailbox) <= MAILBOX_SIZE, "");
