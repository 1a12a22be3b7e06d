/* --omppd-sanitize on the device: each access of a kernel is held against the states of its bytes, and their owner. */
#include "device.h"

#define NOWHERE ((size_t)-1)

/* ---- Races. Each team of each launch has a number, and each address has the last team that used it. ---- */

enum { TEAM_SLOTS = 4096, LONG_GONE = 1 };

/* Tables with an owner for every byte, every four and every eight. An access uses the smallest that can hold it. */
static uint32_t *byte_owners, *word_owners, *double_owners;
static uint32_t first_team;
static uint32_t last_team = LONG_GONE;
/* A team that has used a lock, a fence or an ordered atomic may have waited for another, so it is no longer judged. It
   then signs as a team that is long gone. */
static struct team teams[TEAM_SLOTS];
static __thread struct team *own_slot __attribute__((tls_model("initial-exec"))) = teams;
static __thread uint32_t own_team;
static int (*get_team_num)(void);

static void find_own_team(void) {
  uint32_t team = first_team + (get_team_num ? get_team_num() : 0);
  if (team == own_team) return;
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  own_team = team, own_slot = &teams[team % TEAM_SLOTS];
  if (own_slot->number != team) *own_slot = (struct team){team << USE_BITS, first_team << USE_BITS, team};
  if (last_team < team) last_team = team;
  pthread_mutex_unlock(&lock);
}

static void synchronize(void) { own_slot->signature = LONG_GONE << USE_BITS; }

void forget_owners(char *start, size_t size) {
  if (!word_owners) return;
  /* Between launches no owner matters, so this may round outwards. */
  madvise((void *)((uintptr_t)(double_owners + (start - memory) / 8) & -getpagesize()), size / 2, MADV_DONTNEED);
  madvise(word_owners + (start - memory) / 4, size, MADV_DONTNEED);
  madvise(byte_owners + (start - memory), 4 * size, MADV_DONTNEED);
}

void begin_watched_launch(void) {
  if (last_team >= 1u << (31 - USE_BITS)) {
    forget_owners(memory, span);
    memset(teams, 0, sizeof teams);
    last_team = LONG_GONE;
  }
  first_team = last_team + 1;
}

static void check_owner(size_t offset, const void *address, size_t size, bool writes) {
  uint32_t *owner = size >= 8 && offset % 8 == 0   ? &double_owners[offset / 8]
                    : size >= 4 && offset % 4 == 0 ? &word_owners[offset / 4]
                                                   : &byte_owners[offset];
  if (own_slot->signature != own_team << USE_BITS) return;
  for (uint32_t seen = *owner;;) {
    uint32_t team = seen >> USE_BITS, use = seen & ((1 << USE_BITS) - 1), next = own_team << USE_BITS | writes;
    if (team >= first_team) {
      bool is_other = team != own_team || use == READ_BY_SEVERAL;
      if (is_other && (writes || use == WAS_WRITTEN)) {
        int other_team = team == own_team ? -1 : (int)(team - first_team);
        report_fault((struct fault){RACE, 0, (char *)address, size, writes ? WRITES : READS, own_team - first_team,
                                    other_team, use == WAS_WRITTEN});
      }
      if (!writes && (!is_other || use == READ_BY_SEVERAL)) return;
      if (!writes) next = team << USE_BITS | READ_BY_SEVERAL;
    }
    if (__atomic_compare_exchange_n(owner, &seen, next, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) return;
  }
}

/* ---- States. ---- */

static __attribute__((noinline)) size_t offset_of_variable(const void *address, size_t size) {
  const struct variable *first = box->variables, *end = first + box->variable_count;
  while (end - first > 1) {
    const struct variable *middle = first + (end - first) / 2;
    if ((const char *)address < middle->range.start) end = middle;
    else first = middle;
  }
  bool is_inside = first < end && is_within(first->range, address) && (const char *)address + size <= first->range.end;
  return is_inside ? first->offset + ((const char *)address - first->range.start) : NOWHERE;
}

static size_t offset_of(const void *address, size_t size) {
  size_t offset = (const char *)address - memory;
  return offset < span ? offset : box->variable_count ? offset_of_variable(address, size) : NOWHERE;
}

static void check_bounds(size_t offset, const void *address, size_t size, int access) {
  unsigned char *outside = memchr(states + offset, OUTSIDE, size);
  if (outside)
    report_fault((struct fault){OUTSIDE_SECTION, 0, (char *)address + (outside - states - offset), size, access});
}

/* A value that is partly written may be a struct with padding, so only one that is wholly unwritten counts. */
static void check_written(size_t offset, const unsigned char *bytes, size_t size) {
  for (size_t i = 0; i < size; i++)
    if (states[offset + i] & ~COPIED_UNWRITTEN) return;
  for (size_t i = is_untouched(offset) ? size : 0; i < size; i++)
    if (bytes[i] != poison(offset + i)) return;
  report_fault((struct fault){UNWRITTEN_READ, 0, (char *)bytes, size, READS});
}

/* The host has the last word, since it may have written the same value again. */
static void check_fresh(size_t offset, const unsigned char *bytes, size_t size) {
  const unsigned char *newer = memchr(states + offset, HOST_NEWER, size);
  if (!newer) return;
  size_t fresh = newer - (states + offset);
  offset += fresh, bytes += fresh, size -= fresh;
  bool is_unchanged = true;
  for (size_t i = 0; i < size; i++)
    is_unchanged &= states[offset + i] != HOST_NEWER || bytes[i] == snapshots[offset + i];
  if (is_unchanged) report_fault((struct fault){STALE_READ, 0, (char *)bytes, size, READS});
}

static void check_read(size_t offset, const void *address, size_t size) {
  check_bounds(offset, address, size, READS);
  check_written(offset, address, size);
  check_fresh(offset, address, size);
}

static void note_write(size_t offset, const void *address, size_t size) {
  check_bounds(offset, address, size, WRITES);
  memset(states + offset, DEVICE_NEWER, size);
}

/* For all that the shortcut in linked/hooks.c leaves open. */
static void on_access(const void *address, size_t size, bool writes) {
  size_t offset = offset_of(address, size);
  if (offset == NOWHERE) return;
  if (writes) note_write(offset, address, size);
  else check_read(offset, address, size);
  check_owner(offset, address, size, writes);
}

#define on_read(address, size) on_access(address, size, false)
#define on_write(address, size) on_access(address, size, true)
DEFINE_WIDTHS

/* A copy may well include unwritten bytes. A wild size is left to the guard pages. */
static void read_range(const void *address, size_t size) {
  size_t offset = offset_of(address, size);
  if (offset == NOWHERE || !size || size > span - offset) return;
  check_bounds(offset, address, size, READS);
  check_fresh(offset, address, size);
  check_owner(offset, address, size, false);
}

static void write_range(const void *address, size_t size) {
  size_t offset = offset_of(address, size);
  if (offset == NOWHERE || !size || size > span - offset) return;
  note_write(offset, address, size);
  check_owner(offset, address, size, true);
}

static void on_atomic(const void *address, size_t size, bool reads, bool writes) {
  size_t offset = offset_of(address, size);
  if (offset == NOWHERE) return;
  if (reads) check_read(offset, address, size);
  if (writes) return note_write(offset, address, size);
  /* The compilers leave some updates unreported, such as those of floating numbers, but for a load before them. The
     host tells by the value whether there was one, unless the copies differ anyway, as those of an attached pointer do. */
  if (memcmp(address, snapshots + offset, size)) return;
  for (unsigned char *state = states + offset; state < states + offset + size; state++)
    if (*state == AGREED) *state = DEVICE_NEWER;
}

const struct omppd_hooks watcher = {
    EACH_WIDTH(read), EACH_WIDTH(write), read_range, write_range, on_atomic, synchronize, find_own_team,
};

/* ---- The routines with which OpenMP code takes a lock or combines a reduction. None takes over seven words. ---- */

#define LOCKING_ROUTINES(X) \
  X(GOMP_atomic_start) X(GOMP_critical_start) X(GOMP_critical_name_start) X(__kmpc_critical) \
  X(__kmpc_critical_with_hint) X(__kmpc_reduce) X(__kmpc_reduce_nowait) X(__kmpc_flush) X(omp_set_lock) \
  X(omp_test_lock) X(omp_set_nest_lock) X(omp_test_nest_lock)

#define DEFINE_WATCHED(name) \
  static long (*real_##name)(long, long, long, long, long, long, long); \
  static long watched_##name(long a, long b, long c, long d, long e, long f, long g) { \
    synchronize(); \
    return real_##name(a, b, c, d, e, f, g); \
  }
LOCKING_ROUTINES(DEFINE_WATCHED)

#define FIND_REAL(name) if (!real_##name) real_##name = dlsym(image->handle, #name);
#define REDIRECTION(name) {#name, watched_##name},
static const struct redirection locking_routines[] = {LOCKING_ROUTINES(REDIRECTION){0}};

void watch_image(const struct loaded_image *image) {
  if (!word_owners) {
    word_owners = mmap(0, 6 * span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (word_owners == MAP_FAILED) fail("cannot reserve memory for --omppd-sanitize", strerror(errno));
    madvise(word_owners, 6 * span, MADV_DONTDUMP);
    double_owners = word_owners + span / 4, byte_owners = word_owners + span / 2;
    on_next_team = find_own_team;
  }
  if (!get_team_num) get_team_num = openmp_routine(image->handle, "omp_get_team_num");
  LOCKING_ROUTINES(FIND_REAL)
  redirect(image->range.start, locking_routines);
  watch_object(image->hooks, image->range.start);
  image->hooks->shortcut = (struct shortcut){memory,
                                             {span, span / 2, span / 4, span / 8},
                                             states,
                                             {byte_owners, byte_owners, word_owners, double_owners},
                                             (char *)&own_slot - (char *)__builtin_thread_pointer()};
}
