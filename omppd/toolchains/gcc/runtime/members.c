/* Maps the members of structs for GCC 12. build/remedies/member_maps.py turns those that it gets wrong into plain
   sections, and adds a list of the steps that lead to each. Here the members of each struct are put together again:

       map(r->n, r->p[:n])     ->     struct { r->n, r->p }, r->p[:n], attach r->p

   A kernel knows its items by their places. So for a kernel the structs are mapped by a data region around it, and the
   item that gives `r` its value becomes the device's address.

   `places` has what data directives have mapped of structs whose first byte they have not, for later kernels. */
#define _GNU_SOURCE
#include <string.h>

#include "maps.h"
#define SHARED_NUMBER 2
#include "places.h"

/* An empty section with this alignment is the list of steps. */
enum { STEPS_KIND = 27 << ALIGNMENT_SHIFT | EMPTY_SECTION, WORD = sizeof(void *), WORD_KIND = 3 << ALIGNMENT_SHIFT };

/* A path starts at a VARIABLE or a POINTER, and ends at an ITEM. GCC itself attaches the pointer to a KEPT_ITEM. */
enum { END, VARIABLE, POINTER, ITEM, KEPT_ITEM };
struct step {
  size_t role;
  /* The size is that of a variable's `alloc` item, which only gives a kernel its address. */
  union { char *pointer; size_t stand_in_size; };
  char *target;
  size_t alignment;
};

struct storage { char *base; size_t alignment; };
struct item {
  char *address;
  size_t size;
  unsigned short kind;
  struct storage in; /* for a member */
  char *section;     /* for a pointer that no clause names, but whose section is mapped */
  bool is_moved, is_stand_in, is_present;
};
struct list { struct item *at; size_t count, room; };
#define EACH(item, list) for (struct item *item = (list).at; item < (list).at + (list).count; item++)

struct construct {
  int device;
  enum omppd_construct what;
  void **depend;
  size_t count; /* of its own items. `items` goes on with the pointers that no clause names */
  struct list items, front, back, loose;
};

static void append(struct list *list, struct item item) {
  if (list->count == list->room) list->at = allocated(realloc(list->at, (list->room += list->room + 8) * sizeof item));
  list->at[list->count++] = item;
}

static int kind_of(const struct item *item) { return item->kind & KIND_MASK; }
static bool takes_room(const struct item *item) {
  return is_data(item->kind) && item->address && item->size && !item->is_stand_in;
}
static bool is_attachment(const struct item *item) {
  return kind_of(item) == ATTACH || kind_of(item) == ATTACH_OR_NULL;
}
static void make_value(struct item *item, char *value) { *item = (struct item){value, 0, PLAIN_VALUE}; }

/* What is mapped may depend on earlier tasks. */
static int ready_device(struct construct *construct) {
  if (construct->depend) GOMP_taskwait_depend(construct->depend);
  construct->depend = 0;
  return construct->device;
}

static bool is_present(struct construct *construct, char *address) {
  return omp_target_is_present(address, ready_device(construct));
}

/* The first of the largest items that hold this memory. */
static struct item *holder_of(struct construct *construct, char *address, size_t size) {
  struct item *holder = 0;
  EACH(item, construct->items)
    if (takes_room(item) && item->address <= address && address + size <= item->address + item->size)
      if (!holder || item->size > holder->size) holder = item;
  return holder;
}

/* ---- Which items are members. ---- */

static void add_pointer(struct construct *construct, char *pointer, struct storage in, char *section,
                        bool is_attached) {
  if (in.base) append(&construct->items, (struct item){pointer, WORD, WORD_KIND | TO, in, section ? section : pointer});
  if (is_attached) return;
  int kind = construct->what == EXIT_DATA ? DETACH : ATTACH;
  append(&construct->back, (struct item){pointer, section - *(char **)pointer, WORD_KIND | kind});
}

static void mark_stand_in(struct construct *construct, const struct step *step) {
  EACH(item, construct->items)
    if (item->address == step->target && item->size == step->stand_in_size && kind_of(item) == ALLOC)
      item->is_stand_in = true;
}

static void follow(struct construct *construct, const struct step *steps) {
  struct storage in = {0}, outer = {0};
  char *pointer = 0;
  for (const struct step *step = steps; step->role != END; step++) {
    if (step->role == VARIABLE && step->stand_in_size) mark_stand_in(construct, step);
    /* What is a pointer in one instance of a template may be an array in another. */
    if (step->role == POINTER && step->pointer && step->pointer == step->target &&
        *(char **)step->pointer != step->target) continue;
    if (step->role < ITEM) {
      outer = in, in = (struct storage){step->target, step->alignment};
      pointer = step->role == POINTER ? step->pointer : 0;
      continue;
    }
    EACH(item, construct->items)
      if (item->address == step->target && takes_room(item) && !item->section && (item->kind & IMPLICIT) != IMPLICIT)
        if (!item->in.base || in.base < item->in.base) item->in = in;
    if (pointer) add_pointer(construct, pointer, outer, step->target, step->role == KEPT_ITEM);
    in = (struct storage){0};
  }
}

/* libgomp needs a struct's members together, and in the order of their addresses. Behind a pointer GCC 12 sees to
   neither. */
static bool is_disordered(struct construct *construct, char *base) {
  int structs = 0;
  bool is_sorted = true;
  EACH(item, construct->items) {
    if (kind_of(item) != STRUCT || item->address != base) continue;
    structs++;
    for (struct item *member = item + 1; member <= item + item->size; member++) {
      if (!is_data(member->kind)) return false;
      is_sorted &= member == item + 1 || member[-1].address <= member->address;
    }
  }
  return structs > 1 || !is_sorted;
}

static void take_apart(struct construct *construct, char *base) {
  EACH(item, construct->items) {
    if (kind_of(item) != STRUCT || item->address != base) continue;
    for (struct item *member = item + 1; member <= item + item->size; member++)
      member->in = (struct storage){base, 1ul << (item->kind >> ALIGNMENT_SHIFT)};
    /* A kernel may take the struct's address from this item. */
    *item = (struct item){base, 0, EMPTY_SECTION};
    if (construct->what != KERNEL) make_value(item, 0);
  }
}

static void remember(struct construct *construct, const struct item *member) {
  if (construct->what != KERNEL && (member->section || member->address != member->in.base))
    add_place((struct place){construct->device, member->in.base, member->address, 0, member->section,
                             member->in.alignment});
}

static void read_structs(struct construct *construct) {
  EACH(item, construct->items) {
    if (kind_of(item) != STRUCT) continue;
    /* A lambda's closure is mapped whole, and then again with what it refers to among its members. */
    if (holder_of(construct, item->address, 1) && holder_of(construct, item->address, 1) < item) make_value(item, 0);
    else if (is_disordered(construct, item->address)) take_apart(construct, item->address);
    else remember(construct, &(struct item){item[1].address, .in = {item->address}});
  }
}

/* Returns a member of that struct that is mapped. If none is, the kernel gets the pointers whose sections are. */
static char *recall(struct construct *construct, char *base, bool adds_pointers) {
  EACH_PLACE(place, construct->device, base, base, (char *)UINTPTR_MAX) {
    if (!is_present(construct, place.section ? place.section : place.address)) remove_place(place);
    else if (!place.section) return place.address;
    else if (adds_pointers && *(char **)place.address && *(char **)place.address <= place.section)
      add_pointer(construct, place.address, (struct storage){base, place.alignment}, place.section, false);
  }
  return 0;
}

static bool is_unknown(struct construct *construct, char *base) {
  return !holder_of(construct, base, 1) && !is_present(construct, base) && !recall(construct, base, false);
}

/* ---- What is mapped before the rest. ---- */

static void move_one(struct construct *construct, struct item *item) {
  append(&construct->front, *item);
  item->is_moved = true;
}

/* An item inside another takes effect only in the same construct. */
static void move_contents(struct construct *construct, const struct item *holder) {
  EACH(item, construct->items) {
    if (item->is_moved || item->section || !takes_room(item) ||
        holder_of(construct, item->address, item->size) != holder) continue;
    bool is_left_out = item->kind & TO && !(holder->kind & TO) && !is_present(construct, item->address);
    if (is_left_out) append(&construct->front, (struct item){item->address, item->size, ALWAYS | TO});
    move_one(construct, item);
  }
}

static bool is_in_gccs_struct(struct construct *construct, const struct item *member) {
  EACH(item, construct->items)
    if (kind_of(item) == STRUCT && item < member && member <= item + item->size) return true;
  return false;
}

static void move(struct construct *construct, struct item *item) {
  if (!item || item->is_moved || item->section || is_in_gccs_struct(construct, item)) return;
  move_one(construct, item);
  move_contents(construct, item);
}

static int compare_addresses(const void *one, const void *other) {
  char *first = ((const struct item *)one)->address, *second = ((const struct item *)other)->address;
  return (first > second) - (first < second);
}

static bool gives_address(const struct item *item) {
  return item->is_stand_in || (kind_of(item) == EMPTY_SECTION && item->address && item->kind != STEPS_KIND);
}

static bool is_asked_for(struct construct *construct, char *base) {
  EACH(item, construct->items)
    if (construct->what == KERNEL && gives_address(item) && item->address == base) return true;
  return false;
}

#define EACH_MEMBER(item, of) \
  EACH(item, construct->items) \
    if (item->in.base == (of) && takes_room(item) && holder_of(construct, item->address, item->size) == item)

/* With one question, since another thread may be mapping the same members. Returns whether `base` is mapped. */
static bool find_present_members(struct construct *construct, char *base) {
  void **addresses = allocated(malloc((construct->items.count + 1) * WORD)), **next = addresses;
  EACH_MEMBER(item, base) *next++ = item->address + (item->size > 1);
  *next++ = base + 1;
  omppd_translate(ready_device(construct), next - addresses, addresses);
  next = addresses;
  EACH_MEMBER(item, base) item->is_present = *next++ != item->address + (item->size > 1);
  bool has_start = *next != base + 1;
  free(addresses);
  return has_start;
}

/* A pointer that no clause names gets room beside new members, or where a kernel would have no struct at all. */
static void join_members(struct construct *construct, struct storage in) {
  size_t named = 0, count = 0;
  bool is_there = false, is_wanted = is_asked_for(construct, in.base);
  EACH_MEMBER(item, in.base) named += !item->section, count++;
  if (!count || (named == 1 && count == 1 && !is_wanted)) {
    EACH_MEMBER(item, in.base) remember(construct, item);
    return;
  }
  bool has_start = find_present_members(construct, in.base);
  EACH_MEMBER(item, in.base) is_there |= item->is_present;
  bool adds_pointers = !is_there && (named || (is_wanted && !has_start && !recall(construct, in.base, false)));
  size_t first = construct->front.count;
  append(&construct->front, (struct item){0});
  EACH_MEMBER(item, in.base) {
    if (!item->section || adds_pointers || ((named || is_wanted) && item->is_present)) move_one(construct, item);
    else if (!named && !is_there) remember(construct, item);
  }
  struct item *members = construct->front.at + first + 1;
  count = construct->front.count - first - 1;
  if (!count) return (void)construct->front.count--;
  qsort(members, count, sizeof *members, compare_addresses);
  remember(construct, &(struct item){members->address, .in = in});
  if (count == 1 && members->address == in.base) members[-1] = members[0], construct->front.count--;
  /* It starts no earlier than its alignment needs, since other elements of an array may be mapped by themselves. */
  else members[-1] = (struct item){members->address - (members->address - in.base) % in.alignment, count,
                                   __builtin_ctzl(in.alignment) << ALIGNMENT_SHIFT | STRUCT};
  EACH_MEMBER(item, in.base) move_contents(construct, item);
}

static void move_members(struct construct *construct) {
  EACH(item, construct->items) {
    bool is_first = item->in.base;
    for (struct item *earlier = construct->items.at; is_first &&
        earlier < item; earlier++) is_first = earlier->in.base != item->in.base;
    if (is_first) join_members(construct, item->in);
  }
  /* libgomp maps in the order of the items, and looks up the empty sections before it maps any. */
  EACH(item, construct->items) {
    struct item *holder = item->in.base ? holder_of(construct, item->address, item->size) : 0;
    if (holder && holder != item && (holder > item || is_asked_for(construct, item->in.base) || !(holder->kind & TO)))
      move(construct, holder);
  }
}

/* ---- Attachments, and copies that must respect them. ---- */

static bool has_empty_section(struct construct *construct, char *start) {
  EACH(item, construct->items)
    if (item->address == start && kind_of(item) == EMPTY_SECTION) return !holder_of(construct, start, 1);
  return false;
}

static bool is_held(struct construct *construct, char *pointer) {
  struct item *holder = holder_of(construct, pointer, WORD);
  return holder && (!holder->section || holder->is_moved);
}

static char *mapped_member(struct construct *construct, char *base) {
  EACH(item, construct->front)
    if (item->in.base == base) return item->address;
  bool is_recalled = places.count && first_place(construct->device, base, base, (char *)UINTPTR_MAX).address;
  return is_recalled && !holder_of(construct, base, 1) &&
      !is_present(construct, base) ? recall(construct, base, false) : 0;
}

/* A pointer of `*this` or of a closure that leads to nothing mapped may be the device's own, from omp_target_alloc.
   libgomp 12 makes it null, where OpenMP 5.1 keeps its value. The first question spares a wait for earlier tasks. */
static bool keeps_its_value(struct construct *construct, const struct item *item, char *target) {
  if (construct->what != KERNEL || kind_of(item) != ATTACH_OR_NULL || item->size) return false;
  if (holder_of(construct, target, 1) || omp_target_is_present(target, construct->device)) return false;
  return !is_present(construct, target) && !mapped_member(construct, target);
}

/* libgomp stops at a null pointer, and at an empty section of what is not mapped. The device gets null for both. */
static void mend_attachment(struct construct *construct, struct item *item) {
  char *pointer = item->address, *target = *(char **)pointer;
  if (target && !keeps_its_value(construct, item, target)) {
    if (has_empty_section(construct, target + item->size)) item->kind = WORD_KIND | ATTACH_OR_NULL;
    return omppd_note_attachment(construct->device, pointer);
  }
  bool has_room = is_held(construct, pointer) || is_present(construct, pointer);
  if (has_room && construct->what != ENTER_DATA) *item = (struct item){pointer, WORD, WORD_KIND | ALWAYS | TO};
  else make_value(item, 0);
}

static void mend_attachments(struct construct *construct) {
  size_t added = construct->back.count;
  for (struct item *item = construct->items.at; item < construct->items.at + construct->count; item++) {
    if (!is_attachment(item) || !item->address) continue;
    /* It passes over a pointer whose struct comes later, and only a pointer's first attachment gives it a value. */
    struct item *holder = holder_of(construct, item->address, WORD);
    if ((holder > item && !holder->is_moved && !holder->section) || (added && kind_of(item) == ATTACH_OR_NULL))
      append(&construct->back, *item), make_value(item, 0);
    else mend_attachment(construct, item);
  }
  EACH(item, construct->back) {
    mend_attachment(construct, item);
    if (construct->what != DATA_REGION || !is_attachment(item) || is_held(construct, item->address)) continue;
    if (is_present(construct, item->address)) append(&construct->loose, *item);
    make_value(item, 0);
  }
}

static bool is_to_deleted_section(struct construct *construct, const struct item *detachment) {
  EACH(item, construct->items)
    if (kind_of(item) == DELETE && item->address == *(char **)detachment->address + detachment->size) return true;
  return false;
}

/* A pointer was not attached if it was null, or if its struct was not mapped. And libgomp takes back only one
   attachment to a section that is deleted, so that the pointer would never be given another. */
static void mend_detachments(struct construct *construct) {
  EACH(item, construct->items)
    if (kind_of(item) == DETACH && is_to_deleted_section(construct, item)) {
      while (omppd_is_attached(ready_device(construct), item->address))
        omppd_enter_or_exit(construct->device, 1, &(void *){item->address}, &(size_t){0}, &item->kind, EXITS);
      make_value(item, 0), item->kind = RELEASE;
    }
  EACH(item, construct->back)
    if (!omppd_is_attached(ready_device(construct), item->address)) make_value(item, 0), item->kind = RELEASE;
  EACH(item, construct->items) {
    bool is_doubtful = kind_of(item) == DETACH && (!*(char **)item->address ||
        !omppd_may_be_attached(construct->device, item->address, 1));
    if (is_doubtful && !omppd_is_attached(ready_device(construct), item->address))
      make_value(item, 0), item->kind = RELEASE;
  }
}

static void copy_always(struct construct *construct, struct item *item) {
  int direction = construct->what == EXIT_DATA ? FROM : TO;
  if (!takes_room(item) || (item->kind & (ALWAYS | direction)) != (ALWAYS | direction)) return;
  if (!omppd_copy_around_pointers(ready_device(construct), item->address, item->size, direction)) return;
  if (direction == FROM) item->kind = RELEASE;
  else item->kind &= item->kind & FROM ? ~TO : ~ALWAYS;
}

/* For a part of a mapping that has held an attached pointer, `exit data` would copy back all of it. A region does not. */
static void move_parts(struct construct *construct) {
  EACH(item, construct->items)
    if (kind_of(item) == DELETE || kind_of(item) == DELETE_EMPTY) return;
  EACH(item, construct->items) {
    char *start = item->address, *stop = start + item->size;
    if (kind_of(item) != FROM || !takes_room(item) || !is_present(construct, start)) continue;
    if (!is_present(construct, stop - 1) || !(is_present(construct, start - 1) || is_present(construct, stop))) continue;
    append(&construct->front, *item);
    item->kind = RELEASE;
  }
}

/* ---- The mended list. ---- */

static struct omppd_maps *joined(struct list front, struct list own, struct list back, struct list loose) {
  size_t count = front.count + own.count + back.count + loose.count;
  struct omppd_maps *maps = allocated(malloc(sizeof *maps + count * (2 * WORD + sizeof(short))));
  void **addresses = (void **)(maps + 1);
  *maps = (struct omppd_maps){0, addresses, (size_t *)(addresses + count),
                              (unsigned short *)(addresses + 2 * count), front.count};
  for (struct list lists[] = {front, own, back, loose}, *list = lists; list < lists + 4; list++)
    EACH(item, *list) {
      addresses[maps->count] = item->address, maps->sizes[maps->count] = item->size;
      maps->kinds[maps->count++] = item->kind;
    }
  maps->count -= maps->loose = loose.count;
  return maps;
}

/* GCC attaches the pointers of `*this` and of a closure unasked, and libgomp looks for the byte that each points to. */
static void aim_at_members(struct construct *construct, struct list list) {
  EACH(item, list) {
    char *base = kind_of(item) == ATTACH_OR_NULL && item->address && !item->size ? *(char **)item->address : 0;
    char *member = base ? mapped_member(construct, base) : 0;
    if (member) item->size = member - base;
  }
}

static void begin_region(struct construct *construct) {
  struct list none = {0};
  struct omppd_maps *maps = joined(construct->front, none, none, none);
  omppd_note_region(ready_device(construct), maps->count, maps->addresses, maps->sizes, maps->kinds, false);
  omppd_begin_region(construct->device, maps->count, maps->addresses, maps->sizes, maps->kinds);
  free(maps);
}

static void prepare_kernel(struct construct *construct) {
  EACH(item, construct->items) {
    char *member = gives_address(item) ? mapped_member(construct, item->address) : 0;
    if (member) make_value(item, omppd_device_address(construct->device, member) - (member - item->address));
  }
  aim_at_members(construct, construct->items);
  aim_at_members(construct, construct->back);
  EACH(item, construct->items)
    if (item->is_moved) item->kind &= ~(ALWAYS | DIRECTION);
}

static void mend(struct construct *construct) {
  int device = construct->device;
  for (size_t i = 0; i < construct->count; i++)
    if (construct->items.at[i].kind == STEPS_KIND) follow(construct, (struct step *)construct->items.at[i].address);
  if (construct->what == EXIT_DATA) mend_detachments(construct);
  if (omppd_has_attachments()) EACH(item, construct->items) copy_always(construct, item);
  if (construct->what == EXIT_DATA) return omppd_has_attachments() ? move_parts(construct) : (void)0;
  read_structs(construct);
  for (size_t i = 0; construct->what == KERNEL && i < construct->count; i++) {
    struct item item = construct->items.at[i];
    if (gives_address(&item) && first_place(device, item.address, item.address, (char *)UINTPTR_MAX).address)
      if (is_unknown(construct, item.address)) recall(construct, item.address, true);
  }
  move_members(construct);
  /* Only a region's end keeps the host's values of attached pointers. */
  EACH(item, construct->items)
    if (construct->what == KERNEL && takes_room(item) && (item->kind & (ALWAYS | FROM)) == (ALWAYS | FROM))
      if (omppd_may_be_attached(device, item->address, item->size))
        move(construct, holder_of(construct, item->address, item->size));
  mend_attachments(construct);
}

bool omppd_may_need_mending(size_t count, const unsigned short *kinds) {
  for (size_t i = 0; i < count; i++) {
    int kind = kinds[i] & KIND_MASK;
    if (kinds[i] == STEPS_KIND || kind == STRUCT || kind == ATTACH || kind == DETACH || kind == ATTACH_OR_NULL)
      return true;
    if (kind == EMPTY_SECTION ? places.count : is_data(kind) && kind & ALWAYS && omppd_has_attachments()) return true;
  }
  return false;
}

struct omppd_maps *omppd_mended_maps(int device, enum omppd_construct what, ITEMS, void **depend) {
  bool is_doubtful = omppd_may_need_mending(count, kinds) || (what == EXIT_DATA && omppd_has_attachments());
  if (!is_doubtful || !is_device(device)) return 0;
  struct construct construct = {device, what, depend, count};
  for (size_t i = 0; i < count; i++) append(&construct.items, (struct item){addresses[i], sizes[i], kinds[i]});
  mend(&construct);
  /* A data region gets one too, since libgomp 12 never frees a block that has held several members of a struct. */
  bool has_region = construct.front.count && what != ENTER_DATA;
  if (has_region) begin_region(&construct);
  if (what == KERNEL) prepare_kernel(&construct);
  if (has_region) construct.front.count = 0;
  bool is_changed = has_region || construct.front.count || construct.back.count;
  construct.items.count = count;
  for (size_t i = 0; i < count; i++) {
    struct item *item = &construct.items.at[i];
    if (item->is_moved && what != KERNEL) make_value(item, 0);
    is_changed |= item->address != addresses[i] || item->size != sizes[i] || item->kind != kinds[i];
  }
  /* A later link may wrap these calls once more. */
  EACH(item, construct.items)
    if (item->kind == STEPS_KIND) item->kind = EMPTY_SECTION;
  struct omppd_maps *maps = is_changed ? joined(construct.front, construct.items, construct.back, construct.loose) : 0;
  if (maps) maps->has_region = has_region;
  free(construct.items.at), free(construct.front.at), free(construct.back.at), free(construct.loose.at);
  return maps;
}
