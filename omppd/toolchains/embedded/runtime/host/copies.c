/* --omppd-sanitize on the host: which side has the newer copy of each byte.

   Code that is not instrumented writes unseen. So a state is only a suspicion, and the bytes' values must bear it out:
   the reader's copy is still as it was when both sides agreed, and the other side's is not. */
#include "internal.h"

enum { MOST_KEPT = 32, REMEMBERED_RANGES = 8, POISONED_END = 4 << 20 };

/* The blocks that are copies of host memory, by that address; and those of variables, by their device address. */
static struct table by_host = {offsetof(struct block, host)}, by_variable = {offsetof(struct block, variable)};
static _Atomic unsigned generation = 1; /* of `by_host` */
static bool has_overlaps;               /* in `by_host`, now or earlier: several devices have mapped the same data */
static struct block *kept[MOST_KEPT];

static size_t offset_in(const struct block *block, const char *device) {
  return block->start - base + (device - (block->variable ? block->variable : block->start));
}

struct block *block_of(const void *device) {
  if (is_in_memory(device)) return block_at_or_below(device);
  size_t rank = table_rank(&by_variable, device);
  struct block *block = rank ? by_variable.blocks[rank - 1] : 0;
  return block && (const char *)device < block->variable + block->size ? block : 0;
}

/* ---- A block's life. ---- */

static void mark_outside(const struct block *block) {
  char *end = block->start + block->size;
  memset(states + (block->first - base), OUTSIDE, block->start - block->first);
  memset(states + (end - base), OUTSIDE, block->first + block->extent - end);
}

static void make_unwritten(size_t offset, size_t size) {
  memset(states + offset, UNWRITTEN, size);
  size_t done = 0;
  for (; done < size && done < POISON_PERIOD; done++) alias[offset + done] = poison(offset + done);
  for (; done < size; done *= 2) memcpy(alias + offset + done, alias + offset, size - done < done ? size - done : done);
}

void note_allocation(struct block *block) {
  if (!is_sanitized) return;
  size_t offset = block->start - base;
  mark_outside(block);
  /* A large block is made of fresh pages, whose states are already right. */
  size_t head = block->size < POISONED_END ? block->size : POISONED_END;
  size_t tail = block->size - head < POISONED_END ? block->size - head : POISONED_END;
  make_unwritten(offset, head), make_unwritten(offset + block->size - tail, tail);
  if (block->placement == HOST_ACCESS) memset(states + offset, AGREED, block->size);
}

static bool overlaps(const struct block *block, const char *host, size_t size) {
  return block->host < host + size && host < block->host + block->size;
}

static void add_by_host(struct block *block) {
  for (int i = 0; i < MOST_KEPT; i++)
    if (kept[i] && overlaps(kept[i], block->host, block->size)) discard_block(kept[i]);
  size_t rank = table_rank(&by_host, block->host + block->size - 1);
  has_overlaps |= rank && overlaps(by_host.blocks[rank - 1], block->host, block->size);
  table_add(&by_host, block);
  generation++;
}

void note_label(struct block *block) {
  if (!is_sanitized) return;
  mark_outside(block);
  if (!block->host) return;
  memcpy(snapshots + (block->start - base), block->host, block->size);
  block->is_tracked = true;
  add_by_host(block);
}

bool note_unmapping(struct block *block) {
  static unsigned next;
  const unsigned char *own = states + (block->start - base);
  if (!block->is_tracked || block->variable ||
      !(memchr(own, DEVICE_NEWER, block->size) || memchr(own, COPIED_UNWRITTEN, block->size)))
    return false;
  struct block **slot = &kept[next++ % MOST_KEPT];
  if (*slot) discard_block(*slot);
  (*slot = block)->life = KEPT;
  return true;
}

void note_discard(struct block *block) {
  if (!block->is_tracked) return;
  for (int i = 0; i < MOST_KEPT; i++)
    if (kept[i] == block) kept[i] = 0;
  table_remove(&by_host, block);
  block->is_tracked = false;
  generation++;
}

/* ---- Copies. ---- */

void note_copy_to_device(const char *device, size_t size) {
  lock_memory();
  const struct block *block = block_of(device);
  if (block) {
    /* libgomp copies a block's lead along with it. */
    const char *start = block->variable ? block->variable : block->start, *end = start + block->size;
    const char *first = device > start ? device : start, *last = device + size < end ? device + size : end;
    size_t offset = offset_in(block, first), count = last > first ? last - first : 0;
    memset(states + offset, AGREED, count);
    if (block->is_tracked) memcpy(snapshots + offset, block->host + (first - start), count);
  }
  unlock_memory();
}

static void settle(size_t offset, size_t size, enum state suspected) {
  for (size_t i = offset; i < offset + size; i++)
    if (states[i] == suspected) states[i] = AGREED;
}

/* The host has asked for one device's values, so it means to read those, whatever other devices have computed. */
static void settle_other_copies(const struct block *source, const char *host, size_t size) {
  for (size_t rank = table_rank(&by_host, host + size - 1); rank--;) {
    const struct block *block = by_host.blocks[rank];
    if (block == source || !overlaps(block, host, size)) continue;
    size_t first = host > block->host ? host - block->host : 0, end = host + size - block->host;
    settle(block->start - base + first, (end < block->size ? end : block->size) - first, DEVICE_NEWER);
  }
}

void note_copy_from_device(const char *host, const char *device, size_t size) {
  lock_memory();
  const struct block *block = block_of(device);
  size_t offset = block ? offset_in(block, device) : 0, into = block ? offset - (block->start - base) : 0;
  if (block && block->is_tracked && host == block->host + into && into + size <= block->size) {
    memcpy(snapshots + offset, host, size);
    for (unsigned char *state = states + offset; state < states + offset + size; state++)
      *state = *state & ~COPIED_UNWRITTEN ? AGREED : COPIED_UNWRITTEN;
    if (has_overlaps) settle_other_copies(block, host, size);
  }
  unlock_memory();
}

bool confirm_stale_read(const struct fault *fault) {
  lock_memory();
  const struct block *block = block_of(fault->address);
  size_t offset = offset_in(block, fault->address), into = offset - (block->start - base);
  bool differs = false;
  for (size_t i = 0; block->is_tracked && i < fault->size && into + i < block->size; i++)
    differs |= states[offset + i] == HOST_NEWER && (unsigned char)block->host[into + i] != snapshots[offset + i];
  if (!differs) settle(offset, fault->size, HOST_NEWER);
  else if (may_differ(block)) settle(block->start - base, block->size, HOST_NEWER), differs = false;
  unlock_memory();
  return differs;
}

/* ---- `declare target` variables. An image is loaded late, so the host's changes until then are told by value. ---- */

static struct initial_value {
  struct initial_value *next;
  char *host;
  size_t size;
  unsigned char bytes[];
} *initial_values;

void remember_variable(void *host, size_t size) {
  struct initial_value *value = is_sanitized ? malloc(sizeof *value + size) : 0;
  if (!value) return;
  lock_memory();
  *value = (struct initial_value){initial_values, host, size};
  memcpy(value->bytes, host, size);
  initial_values = value;
  unlock_memory();
}

void forget_variables(struct range host_object) {
  lock_memory();
  for (struct initial_value **place = &initial_values, *value; (value = *place);)
    if (is_within(host_object, value->host)) *place = value->next, free(value);
    else place = &value->next;
  unlock_memory();
}

/* Between `begin_request` and `end_request`, since a running kernel reads this list. */
static void publish_variables(void) {
  box->variable_count = by_variable.count < MOST_VARIABLES ? by_variable.count : MOST_VARIABLES;
  for (int i = 0; i < box->variable_count; i++) {
    const struct block *block = by_variable.blocks[i];
    box->variables[i] = (struct variable){{block->variable, block->variable + block->size}, block->start - base};
  }
}

void pair_variable(void *host, void *device, size_t size) {
  const struct initial_value *value = initial_values;
  while (value && (value->host != host || value->size != size)) value = value->next;
  char *start = value && size && is_device_address(device) ? device_allocate(0, size, 1, PACKED) : 0;
  if (!start) return;
  begin_request();
  lock_memory();
  struct block *block = block_at_or_below(start);
  block->host = host, block->variable = device, block->origin = (struct origin){DECLARE_TARGET};
  block->is_labelled = block->is_tracked = true;
  memcpy(snapshots + (start - base), value->bytes, size);
  for (size_t i = 0; i < size; i++)
    states[start - base + i] = ((unsigned char *)host)[i] == value->bytes[i] ? AGREED : HOST_NEWER;
  add_by_host(block);
  table_add(&by_variable, block);
  publish_variables();
  unlock_memory();
  end_request();
}

void unpair_variables(struct range image) {
  lock_memory();
  for (size_t i = by_variable.count; i--;) {
    struct block *block = by_variable.blocks[i];
    if (is_within(image, block->variable)) table_remove(&by_variable, block), discard_block(block);
  }
  publish_variables();
  unlock_memory();
}

/* ---- The host's accesses. ---- */

/* Host memory that is all in one block, or all in none. */
struct stretch {
  const char *start, *end;
  unsigned char *states;
  bool is_variable;
};

static __thread struct {
  unsigned generation, next;
  struct stretch stretches[REMEMBERED_RANGES];
} recent __attribute__((tls_model("initial-exec")));

static __attribute__((noinline)) const struct stretch *look_up_stretch(const char *address) {
  lock_memory();
  if (recent.generation != generation) memset(&recent, 0, sizeof recent), recent.generation = generation;
  size_t rank = table_rank(&by_host, address);
  const struct block *below = rank ? by_host.blocks[rank - 1] : 0;
  struct stretch found = {below ? below->host + below->size : 0,
                          rank < by_host.count ? by_host.blocks[rank]->host : (char *)-1};
  if (address < found.start)
    found = (struct stretch){below->host, found.start, states + (below->start - base), below->variable};
  unlock_memory();
  return memcpy(&recent.stretches[recent.next++ % REMEMBERED_RANGES], &found, sizeof found);
}

static inline const struct stretch *stretch_at(const char *address) {
  for (int i = 0; recent.generation == generation && i < REMEMBERED_RANGES; i++)
    if (address >= recent.stretches[i].start && address < recent.stretches[i].end) return &recent.stretches[i];
  return look_up_stretch(address);
}

bool is_readable(const char *start, size_t size) {
  size_t into_page = (uintptr_t)start % getpagesize();
  return !msync((void *)(start - into_page), size + into_page, MS_ASYNC);
}

__attribute__((weak)) bool is_reading_for_launch(void) { return false; }
static bool may_be_bound(size_t size) { return size <= sizeof(long) && is_reading_for_launch(); }

/* A writer that was not seen may have given some bytes their old values again. The others betray it. */
static bool has_unseen_writes(const struct block *block) {
  size_t offset = block->start - base;
  for (size_t i = 0; i < block->size; i++)
    if (states[offset + i] & AGREED && (unsigned char)block->host[i] != snapshots[offset + i]) return true;
  return false;
}

static __attribute__((noinline)) void judge_read(const unsigned char *host, unsigned char *state, size_t size) {
  size_t offset = state - states;
  lock_memory();
  struct block block = *block_at_or_below(base + offset);
  unlock_memory();
  unsigned char *fetched = block.variable ? malloc(size) : 0;
  if (fetched) copy_from_device(fetched, block.variable + (base + offset - block.start), size);
  const unsigned char *device = fetched ? fetched : (unsigned char *)alias + offset;
  bool is_unchanged = true, differs = false;
  for (size_t i = 0; i < size; i++)
    if (state[i] == DEVICE_NEWER) is_unchanged &= host[i] == snapshots[offset + i], differs |= host[i] != device[i];
  /* In a deep copy that is made by hand, each side's pointer leads to its own memory. */
  void *pointer = 0;
  if (size == sizeof pointer) memcpy(&pointer, device, size);
  free(fetched);
  if (is_unchanged && differs && !is_device_address(pointer)) {
    if (may_be_bound(size)) return;
    /* The host may have freed part of what a kept block was a copy of. */
    bool is_doubtful = is_readable(block.host, block.size) && has_unseen_writes(&block);
    const unsigned char *newer = memchr(state, DEVICE_NEWER, size);
    const char *stale = (const char *)host + (newer ? newer - state : 0);
    if (!is_doubtful && block.life == LIVE && !may_differ(&block)) report_stale_host_read(&block, stale);
    if (!is_doubtful && block.life == KEPT) warn_of_lost_result(&block, stale);
    offset = block.start - base, size = block.size;
  }
  settle(offset, size, DEVICE_NEWER);
}

/* As on the device, only a value that is wholly unwritten counts. */
static __attribute__((noinline)) void judge_copied(const unsigned char *host, unsigned char *state, size_t size) {
  size_t offset = state - states;
  for (size_t i = 0; i < size; i++)
    if (state[i] != COPIED_UNWRITTEN || host[i] != poison(offset + i)) return;
  if (may_be_bound(size)) return;
  lock_memory();
  struct block block = *block_at_or_below(base + offset);
  unlock_memory();
  warn_of_unwritten_result(&block, (const char *)host);
  for (state = states + (block.start - base); block.size--; state++)
    if (*state == COPIED_UNWRITTEN) *state = UNWRITTEN;
}

static inline void note_write(const struct stretch *stretch, unsigned char *state, size_t size) {
  for (size_t i = 0; i < size; i++) {
    /* From now on, what the kernel wrote is the old value. */
    if (state[i] == DEVICE_NEWER && !stretch->is_variable) state[i + span] = state[i - span];
    state[i] = state[i] & ~COPIED_UNWRITTEN ? HOST_NEWER : UNWRITTEN;
  }
}

/* A copy of a range may well include unwritten bytes. */
static inline __attribute__((always_inline)) void on_access(const char *address, size_t size, bool writes,
                                                            bool is_value) {
  if (holds_memory_lock) return;
  for (size_t part; size; address += part, size -= part) {
    const struct stretch *stretch = stretch_at(address);
    part = (size_t)(stretch->end - address) < size ? (size_t)(stretch->end - address) : size;
    if (!stretch->states) continue;
    unsigned char *state = stretch->states + (address - stretch->start), seen = 0;
    for (size_t i = 0; !writes && i < part; i++) seen |= state[i];
    if (writes) note_write(stretch, state, part);
    else if (seen & DEVICE_NEWER & ~AGREED) judge_read((const unsigned char *)address, state, part);
    else if (is_value && seen == COPIED_UNWRITTEN) judge_copied((const unsigned char *)address, state, part);
  }
}

#define on_read(address, size) on_access(address, size, false, size < 16)
#define on_write(address, size) on_access(address, size, true, false)
DEFINE_WIDTHS

static void read_range(const void *address, size_t size) { on_access(address, size, false, false); }
static void write_range(const void *address, size_t size) { on_write(address, size); }

static void on_atomic(const void *address, size_t size, bool reads, bool writes) {
  if (reads) read_range(address, size);
  if (writes) write_range(address, size);
}

static void may_write(const void *address) {
  if (holds_memory_lock) return;
  const struct stretch *stretch = stretch_at(address);
  size_t into = (const char *)address - stretch->start;
  if (stretch->states) settle(stretch->states - states + into, stretch->end - stretch->start - into, DEVICE_NEWER);
}

const struct omppd_hooks watcher = {
    EACH_WIDTH(read), EACH_WIDTH(write), read_range, write_range, on_atomic, .may_write = may_write,
};
