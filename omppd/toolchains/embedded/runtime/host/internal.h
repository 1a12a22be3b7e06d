/* What the files of the core need of each other. */
#pragma once
#include "core.h"

/* ---- process.c ---- */

/* The shared file, null until the device's process has started. `alias` is where the host sees the device's memory. */
extern struct mailbox *box;
extern char *base, *alias;
extern unsigned char *states, *snapshots;
extern size_t span;

static inline bool is_in_memory(const void *address) { return (size_t)((const char *)address - base) < span; }

/* The device's images, heap and stacks. */
static inline bool is_in_device_area(const void *address) {
  return box && box->device_area && (size_t)(box->device_area - (const char *)address) < 8 * span;
}

void offer_program(const struct omppd_module *);
void start_process(void);
/* Says so, once, if a limit of the process has left the device little memory. */
void explain_lack_of_memory(size_t wanted);
/* Fill in the mailbox after the first, and read the answer before the last. A device that has ended does nothing. */
void begin_request(void);
bool try_to_begin_request(void);
void request(enum message);
void end_request(void);

/* ---- memory.c ---- */

struct block {
  char *first; /* the room that it takes up */
  size_t extent;
  char *start; /* the bytes that the program may use */
  size_t size;
  char *host;     /* what they are a copy of, if that is known */
  char *variable; /* the `declare target` variable that borrows its states */
  struct origin origin, unmapping;
  enum placement placement;
  /* A kept block is unmapped, but has a result that the host may still ask for. A spare one stays open, for reuse. */
  enum { LIVE, KEPT, SPARE, FREED } life;
  bool stays_open;
  bool is_labelled, is_tracked; /* the second: its states follow what the host does to its copy */
  unsigned long freed_at;
  struct block *next_free;
};

/* The lock guards the blocks. Take it after `begin_request`, never before. */
void lock_memory(void);
void unlock_memory(void);
/* True in a signal handler that has interrupted its thread between those two. */
extern __thread volatile bool holds_memory_lock __attribute__((tls_model("initial-exec")));

/* These need that lock. */
struct block *block_at_or_below(const void *address);
struct block *block_above(const void *address);
/* All of them, in the order of their addresses. Null starts and ends the walk. */
struct block *next_block(const struct block *);
void discard_block(struct block *);
void open_blocks_again(void);
/* Moves waiting changes of protection to the mailbox. True if more are left. */
bool take_changes(void);

/* ---- table.c ---- */

/* Blocks, in the order of the address that each has at `key`. */
struct table {
  size_t key;
  struct block **blocks;
  size_t count, capacity;
};
/* How many have that address or a lower one. */
size_t table_rank(const struct table *, const void *address);
void table_add(struct table *, struct block *);
void table_remove(struct table *, struct block *);

/* ---- copies.c. These need the lock too. ---- */

void note_allocation(struct block *);
void note_label(struct block *);
/* True if the block should be kept. */
bool note_unmapping(struct block *);
void note_discard(struct block *);
/* These take it themselves. */
void note_copy_to_device(const char *device, size_t);
void note_copy_from_device(const char *host, const char *device, size_t);
void unpair_variables(struct range image);
/* The block whose states are those of this device address. */
struct block *block_of(const void *device);
bool confirm_stale_read(const struct fault *);
bool is_readable(const char *start, size_t);
/* True if the compiler, and not the source, makes the host's present read. See clang/trip_counts.c. */
bool is_reading_for_launch(void);

/* ---- reports.c ---- */

extern const struct launch *current_launch;
bool is_run_time(const void *code);
/* True if the user has said that this block's copies differ on purpose. */
bool may_differ(const struct block *);
void report_fault(const struct fault *);
void report_host_access(const char *address, bool writes, void *instruction);
void report_stale_host_read(const struct block *, const char *address);
void warn_of_lost_result(const struct block *, const char *address);
void warn_of_unwritten_result(const struct block *, const char *address);
void report_bad_copy(const char *address, size_t size);
void report_misplaced_copy(const void *address);
__attribute__((noreturn)) void stop_program(void);

/* ---- line_tables.c ---- */

/* FILE:LINE for the code at an offset in an object, or null if its tables have another form. The caller frees it. */
char *line_in_tables(int object, size_t offset);

/* ---- symbols.c ---- */

struct place {
  char line[TEXT_LIMIT], function[TEXT_LIMIT];
  int directive; /* its line, if the function is one of Clang's kernels */
};
enum { MOST_INLINED = 8 };
bool is_in_system_header(const char *line);
/* Returns the new count. Of a chain of calls in the system's headers only the ends stay, to leave room. */
int add_place(struct place *, int count, int room, const struct place *caller);
/* Innermost first. `line` is FILE:LINE, or empty. */
int find_places(const void *code, bool is_on_device, struct place[MOST_INLINED]);
/* The function or variable that holds an address. Empty if there is none. */
void find_symbol(const void *address, bool is_on_device, char name[TEXT_LIMIT]);
