/* The device's memory. A guarded block ends against a closed page, and stays closed long after it is freed. */
#include "internal.h"

/* Linux gives a process 65530 ranges, and each guarded block takes two. Any further blocks are packed. */
enum { MOST_GUARDED = 30000, MOST_REMEMBERED = 1 << 16, PACKING = 64, SMALL = 1 << 16 };
/* Addresses are used again after this many, which bounds the page tables. */
static const size_t QUARANTINE = 8ul << 30;

static pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;
__thread volatile bool holds_memory_lock;
static struct table guarded = {offsetof(struct block, first)}, packed = {offsetof(struct block, first)};
static size_t guarded_count, guarded_bytes, guarded_cursor, packed_cursor;
static unsigned long free_count;
static struct block *free_packed[64]; /* by the logarithm of their extent */
static struct block *open_pages;
static struct {
  struct change *list;
  size_t first, count, capacity;
} waiting;

void lock_memory(void) { holds_memory_lock = true, pthread_mutex_lock(&memory_lock); }
void unlock_memory(void) { pthread_mutex_unlock(&memory_lock), holds_memory_lock = false; }

static struct table *table_of(const void *address) {
  return (const char *)address < base + pool_size(span) ? &packed : &guarded;
}

struct block *block_at_or_below(const void *address) {
  struct table *table = table_of(address);
  size_t rank = table_rank(table, address);
  return rank ? table->blocks[rank - 1] : 0;
}

struct block *block_above(const void *address) {
  struct table *table = table_of(address);
  size_t rank = table_rank(table, address);
  return rank < table->count ? table->blocks[rank] : 0;
}

struct block *next_block(const struct block *block) {
  struct block *next = block_above(block ? block->first : base - 1);
  return next || (block && block->placement != PACKED) ? next : block_above(base + pool_size(span));
}

static void protect(const struct block *block, bool is_open) {
  if (block->placement == HOST_ACCESS)
    mprotect(block->first, block->extent, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
  if (waiting.count == waiting.capacity) {
    waiting.capacity = 2 * waiting.capacity + 64;
    waiting.list = realloc(waiting.list, waiting.capacity * sizeof *waiting.list);
    if (!waiting.list) fail("cannot record a block of the embedded device", strerror(errno));
  }
  /* A block that no kernel has seen needs no change at all. */
  if (!is_open && waiting.count > waiting.first && waiting.list[waiting.count - 1].start == block->first)
    waiting.count--;
  else waiting.list[waiting.count++] = (struct change){block->first, block->extent, is_open};
}

bool take_changes(void) {
  size_t count = waiting.count - waiting.first < MOST_CHANGES ? waiting.count - waiting.first : MOST_CHANGES;
  if (count) memcpy(box->changes, waiting.list + waiting.first, count * sizeof *waiting.list);
  box->change_count = count;
  waiting.first += count;
  if (waiting.first == waiting.count) waiting.first = waiting.count = 0;
  return waiting.count;
}

/* Far enough that the next row of a matrix is in it too. */
static size_t guard_behind(size_t extent) { return 2 * getpagesize() + (extent < 16 << 20 ? extent : 16 << 20); }

/* The first room from `offset` on, which freed blocks give up. Null if there is none before `limit`. */
static char *find_room(size_t offset, size_t extent, size_t limit) {
  size_t needed = extent + guard_behind(extent), rank = table_rank(&guarded, base + offset);
  for (size_t i = rank ? rank - 1 : 0; i < guarded.count && guarded.blocks[i]->first < base + offset + needed; i++) {
    const struct block *other = guarded.blocks[i];
    size_t behind = other->first - base + other->extent + guard_behind(other->extent);
    if (other->life != FREED && behind > offset) offset = behind;
  }
  if (offset + needed > limit) return 0;
  for (struct block *old;
       (old = block_at_or_below(base + offset + needed - 1)) && old->first + old->extent > base + offset;)
    table_remove(&guarded, old), free(old);
  guarded_cursor = offset + needed;
  return base + offset;
}

static struct block *new_block(struct table *table, char *first, size_t extent) {
  struct block *block = first ? calloc(1, sizeof *block) : 0;
  if (!block) return 0;
  block->first = first, block->extent = extent;
  table_add(table, block);
  return block;
}

static struct block *guarded_block(size_t size) {
  size_t extent = rounded(size, getpagesize()), lowest = pool_size(span) + SMALL;
  size_t horizon = lowest + QUARANTINE + 4 * (guarded_bytes + extent);
  char *first = find_room(guarded_cursor ? guarded_cursor : lowest, extent, horizon < span ? horizon : span);
  struct block *block = new_block(&guarded, first ? first : find_room(lowest, extent, span), extent);
  if (block) guarded_count++, guarded_bytes += extent;
  return block;
}

/* Opening and closing a page takes ten times as long as a small kernel. So once a kernel has run often, its small items
   get pages that stay open between launches. They still end against a guard. */
static bool may_stay_open(size_t size) {
  enum { OFTEN = 256, SLOTS = 251 };
  static struct {
    const void *kernel;
    int uses;
  } kernels[SLOTS];
  const void *kernel = current_construct && size <= (size_t)getpagesize() ? current_construct->origin.kernel : 0;
  if (!kernel) return false;
  int slot = (uintptr_t)kernel % SLOTS;
  if (kernels[slot].kernel != kernel) kernels[slot].kernel = kernel, kernels[slot].uses = 0;
  if (kernels[slot].uses < OFTEN) kernels[slot].uses++;
  return kernels[slot].uses == OFTEN;
}

static struct block *reuse(struct block **list) {
  struct block *block = *list;
  *list = block->next_free;
  *block = (struct block){block->first, block->extent};
  return block;
}

static struct block *packed_block(size_t size) {
  int logarithm = 64 - __builtin_clzl(size + PACKING - 1);
  size_t extent = 1ul << logarithm, offset = rounded(packed_cursor, extent < SMALL ? extent : SMALL);
  if (free_packed[logarithm]) return reuse(&free_packed[logarithm]);
  if (offset + extent > pool_size(span)) return 0;
  packed_cursor = offset + extent;
  return new_block(&packed, base + offset, extent);
}

void *device_allocate(size_t lead, size_t size, size_t alignment, enum placement placement) {
  start_process();
  if (size >= span) return explain_lack_of_memory(size), NULL;
  lock_memory();
  if (placement == GUARDED && guarded_count >= MOST_GUARDED) placement = PACKED;
  size_t room = lead + rounded(size ? size : 1, alignment);
  bool stays_open = placement == GUARDED && may_stay_open(room),
       is_open = placement == PACKED || (stays_open && open_pages);
  struct block *block = placement == PACKED ? packed_block(room) : is_open ? reuse(&open_pages) : guarded_block(room);
  char *given = 0;
  if (block) {
    given = block->first + block->extent - room;
    block->start = given + lead, block->size = size, block->placement = placement, block->stays_open = stays_open;
    if (current_construct) block->origin = current_construct->origin;
    if (!is_open) protect(block, true);
    note_allocation(block);
  }
  unlock_memory();
  if (!given) explain_lack_of_memory(size);
  return given;
}

void label_block(void *start, const struct item *item) {
  if (!is_in_memory(start)) return;
  lock_memory();
  struct block *block = block_at_or_below(start);
  if (block && block->life == LIVE && !block->is_labelled && (char *)start + item->size == block->start + block->size) {
    block->start = start, block->size = item->size, block->host = item->host, block->origin = item->origin;
    block->is_labelled = true;
    note_label(block);
  }
  unlock_memory();
}

static void forget_long_freed(void) {
  size_t kept = 0;
  for (size_t i = 0; i < guarded.count; i++) {
    struct block *block = guarded.blocks[i];
    if (block->life == FREED && free_count - block->freed_at > MOST_REMEMBERED / 2) free(block);
    else guarded.blocks[kept++] = block;
  }
  guarded.count = kept;
}

void discard_block(struct block *block) {
  note_discard(block);
  if (block->stays_open) {
    block->life = SPARE, block->next_free = open_pages, open_pages = block;
    return;
  }
  block->life = FREED;
  if (block->placement != PACKED || block->extent > SMALL)
    for (int part = 0; part < (is_sanitized ? SPANS : 1); part++)
      madvise(alias + part * span + (block->first - base), block->extent, MADV_REMOVE);
  if (block->placement == PACKED) {
    struct block **list = &free_packed[__builtin_ctzl(block->extent)];
    block->next_free = *list, *list = block;
    return;
  }
  block->freed_at = free_count++;
  guarded_count--, guarded_bytes -= block->extent;
  if (guarded.count - guarded_count > MOST_REMEMBERED) forget_long_freed();
}

void device_free(void *given) {
  if (!given) return;
  if (!is_in_memory(given)) report_bad_copy(given, 0);
  lock_memory();
  struct block *block = block_at_or_below(given);
  bool is_valid = block && block->life == LIVE && (char *)given <= block->start;
  if (is_valid) {
    if (current_construct) block->unmapping = current_construct->origin;
    if (block->placement != PACKED && !block->stays_open) protect(block, false);
    if (!note_unmapping(block)) discard_block(block);
  }
  bool is_backlog_long = waiting.count > 16 * MOST_CHANGES;
  unlock_memory();
  if (!is_valid) report_bad_copy(given, 0);
  if (is_backlog_long) begin_request(), request(PROTECT), end_request();
}

void open_blocks_again(void) {
  waiting.first = waiting.count = 0;
  for (size_t i = 0; i < guarded.count; i++)
    if (guarded.blocks[i]->life == LIVE || guarded.blocks[i]->stays_open) protect(guarded.blocks[i], true);
}
