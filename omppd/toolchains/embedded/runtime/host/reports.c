/* What went wrong, where, to which variable, and what would mend it. */
#include "internal.h"

#include <execinfo.h>
#include <signal.h>
#include <stdarg.h>

enum { MOST_PLACES = 16, NEAR = 1 << 24 };

static pthread_mutex_t reporting = PTHREAD_MUTEX_INITIALIZER;
static const char *const USING[] = {[USES] = "uses", [READS] = "reads", [WRITES] = "writes"};
static const char *const DIRECTIONS[2][4] = {{"alloc", "to", "from", "tofrom"},
                                             {"create", "copyin", "copyout", "copy"}};

void stop_program(void) {
  fflush(0);
  _exit(EXIT_FAILURE);
}

/* ---- The lines of a report. ---- */

struct stack {
  struct place places[MOST_PLACES + MOST_INLINED];
  int count;
  const char *innermost; /* the code of the first place */
};

static void say(const char *place, const char *severity, const char *format, va_list values) {
  fprintf(stderr, "%s: %s: ", *place ? place : "omppd", severity);
  vfprintf(stderr, format, values);
  fputc('\n', stderr);
}

static __attribute__((format(printf, 2, 3))) void note(const char *place, const char *format, ...) {
  va_list values;
  va_start(values, format);
  say(place, "note", format, values);
  va_end(values);
}

bool is_run_time(const void *code) {
  static const char *const libraries[] = {"/libc.so", "/libgomp",   "/libomp", "/libffi",
                                          "/libasan", "/libstdc++", "/proc/"};
  Dl_info info;
  if (!dladdr(code, &info)) return true;
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
    if (strstr(info.dli_fname, libraries[i])) return true;
  return false;
}

static void add_frames(struct stack *stack, void *const *frames, int count, bool is_on_device) {
  for (int i = 0; i < count && stack->count < MOST_PLACES; i++) {
    struct place found[MOST_INLINED];
    if (!stack->count) stack->innermost = frames[i];
    int depth = is_on_device || !is_run_time(frames[i]) ? find_places(frames[i], is_on_device, found) : 0;
    for (struct place *place = found; place < found + depth; place++) {
      const struct place *previous = stack->count ? &stack->places[stack->count - 1] : 0;
      bool is_hook = !*place->line && (!*place->function || !strncmp(place->function, "__tsan", 6) ||
                                       !strcmp(place->function, "_start"));
      /* A construct is several outlined bodies, all named for one function. */
      if (!is_hook && !(previous && !strcmp(previous->function, place->function)))
        stack->count = add_place(stack->places, stack->count, MOST_PLACES + MOST_INLINED, place);
    }
  }
}

static struct stack host_stack(void *instruction) {
  void *frames[MOST_FRAMES];
  int count = backtrace(frames, MOST_FRAMES);
  for (int i = 0; i < count; i++)
    if (frames[i] != instruction) frames[i] = (char *)frames[i] - 1;
  struct stack stack = {0};
  add_frames(&stack, frames, count, false);
  return stack;
}

/* The first line, which is at the innermost place outside the system's headers, and then the calls that led there. */
static __attribute__((format(printf, 3, 4))) void headline(const struct stack *stack, const char *severity,
                                                           const char *format, ...) {
  int own = 0;
  while (own < stack->count - 1 && is_in_system_header(stack->places[own].line)) own++;
  va_list values;
  va_start(values, format);
  say(stack->places[own].line, severity, format, values);
  va_end(values);
  for (int i = 0; i < stack->count; i++)
    note(stack->places[i].line, i ? "called from '%s'" : "in '%s'", stack->places[i].function);
}

/* ---- Naming things. ---- */

static struct description describe(const struct origin *origin) {
  struct description description = {"", ""};
  struct place places[MOST_INLINED];
  Dl_info still_loaded;
  if (!origin->caller || !dladdr(origin->caller, &still_loaded)) return description;
  if (find_places(origin->caller, false, places)) strcpy(description.place, places[0].line);
  describe_origin(origin, &description);
  return description;
}

struct subject {
  char text[TEXT_LIMIT + 2];
  struct description description;
};

static struct subject subject_of(const struct block *block) {
  struct subject subject = {"a block of device memory", describe(&block->origin)};
  char *name = subject.description.name;
  if (!block->is_labelled) *name = 0;
  if (!*name && block->host) find_symbol(block->host, false, name);
  if (*name) snprintf(subject.text, sizeof subject.text, "'%s'", name);
  else if (block->origin.what != DEVICE_ROUTINE && block->origin.what != UNKNOWN) strcpy(subject.text, "mapped data");
  return subject;
}

static void note_mapping(const struct block *block, const struct subject *subject) {
  const struct origin *origin = &block->origin;
  const char *place = subject->description.place,
             *name = *subject->description.name ? subject->description.name : "...";
  const char *direction = DIRECTIONS[origin->is_openacc][origin->direction],
             *how = origin->is_implicit ? "implicitly " : "";
  if (origin->what == DECLARE_TARGET) note("", "%s is a 'declare target' variable", subject->text);
  else if (origin->what == DEVICE_ROUTINE) note(place, "omp_target_alloc gave these %zu bytes here", block->size);
  else if (!block->is_labelled) note(place, "it has %zu bytes%s", block->size, *place ? ", and was mapped here" : "");
  else if (origin->is_openacc) note(place, "%zu bytes were %smapped by %s(%s)", block->size, how, direction, name);
  else note(place, "%zu bytes were %smapped by map(%s: %s)", block->size, how, direction, name);
}

static void note_kernel(void) {
  if (!current_launch) return;
  struct place places[MOST_INLINED];
  int depth = find_places(current_launch->kernel, true, places);
  struct description description =
      current_construct ? describe(&current_construct->origin) : (struct description){"", ""};
  struct place kernel = depth ? places[depth - 1] : (struct place){"", "?"};
  const char *colon = strrchr(kernel.line, ':');
  if (colon && kernel.directive)
    snprintf(description.place, TEXT_LIMIT, "%.*s:%d", (int)(colon - kernel.line), kernel.line, kernel.directive);
  note(*description.place ? description.place : kernel.line, "in the kernel of '%s', on device %d", kernel.function,
       current_launch->device);
  struct stack launch = host_stack(0);
  for (int i = 1; i < launch.count; i++)
    if (*launch.places[i].line)
      note(launch.places[i].line, "which the host reached from '%s'", launch.places[i].function);
}

static const char *update_directive(const struct block *block, bool to_device) {
  if (block->origin.is_openacc) return to_device ? "acc update device" : "acc update self";
  return to_device ? "target update to" : "target update from";
}

/* ---- Copies that differ on purpose. Such a program makes the same accesses as one with a misplaced update, so only its
   author can tell. ---- */

#define COPIES_DIFFER "OMPPD_COPIES_DIFFER"

/* The variable of a clause's item: `grid` for `grid.cells[0:n]`. Data without a name goes by `*`, as all data does. */
static void name_variable(const struct block *block, char variable[TEXT_LIMIT]) {
  struct subject subject = subject_of(block);
  const char *start = subject.description.name + strspn(subject.description.name, "*(");
  int length = strcspn(start, "[.-)<, ");
  snprintf(variable, TEXT_LIMIT, "%.*s", length ? length : 1, length ? start : "*");
}

static bool is_listed(const char *list, const struct block *block) {
  char variable[TEXT_LIMIT];
  name_variable(block, variable);
  for (size_t length; *(list += strspn(list, ", ")); list += length) {
    length = strcspn(list, ", ");
    if (length == strlen(variable) && !strncmp(list, variable, length)) return true;
  }
  return false;
}

/* Finding a name takes addr2line, so each clause or variable is looked up once. */
bool may_differ(const struct block *block) {
  static struct excused {
    struct excused *next;
    const void *place;
    int position;
  } *_Atomic excused;
  const char *list = getenv(COPIES_DIFFER);
  if (!list || strchr(list, '*')) return list;
  struct excused own = {0, block->variable ? block->variable : block->origin.caller, block->origin.position};
  for (const struct excused *each = excused; own.place && each; each = each->next)
    if (each->place == own.place && each->position == own.position) return true;
  if (!is_listed(list, block)) return false;
  struct excused *added = malloc(sizeof own);
  if (added) own.next = excused, *added = own, excused = added;
  return true;
}

static void note_way_on(const struct block *block) {
  char variable[TEXT_LIMIT];
  name_variable(block, variable);
  note("", "if the copies differ on purpose, add '%s' to " COPIES_DIFFER " in the environment", variable);
}

/* ---- Addresses that the device does not have. ---- */

/* The block that an access to a closed page was most likely meant for. */
static const struct block *nearest_block(const char *address) {
  const struct block *below = block_at_or_below(address), *above = block_above(address);
  if (!below || !above) return below ? below : above;
  return address - (below->start + below->size) <= above->start - address ? below : above;
}

static void explain_stray_access(const struct stack *stack, const char *who, const char *verb, const char *address) {
  const struct block *block = nearest_block(address);
  if (!block) {
    headline(stack, "error", "%s %s device memory that is not mapped, at %p", who, verb, address);
    return note_kernel();
  }
  struct subject subject = subject_of(block);
  if (block->life != LIVE) headline(stack, "error", "%s %s %s after it was unmapped or freed", who, verb, subject.text);
  else if (address < block->start)
    headline(stack, "error", "%s %s %zu bytes before the start of %s", who, verb, block->start - address, subject.text);
  else
    headline(stack, "error", "%s %s past the end of %s, at byte %zu of %zu", who, verb, subject.text,
             address - block->start, block->size);
  note_kernel();
  note_mapping(block, &subject);
  struct description unmapping = describe(&block->unmapping);
  if (block->life != LIVE && *unmapping.place) note(unmapping.place, "it was unmapped or freed here");
  if (block->life != LIVE)
    note("", "keep the data on the device while its address is in use, and ask for the address again after mapping it "
             "again");
  else note("", "check the index, or make the section cover it; a section is [start:length]");
}

/* Where the kernel may have found a pointer to `address`: the word that points nearest below it. */
struct suspect {
  const char *value;
  const struct item *item;
  const struct block *block;
  size_t offset;
  const void *variable;
};

static struct suspect find_suspect(const struct fault *fault) {
  struct suspect best = {fault->held, .variable = fault->holder};
  size_t budget = 1ul << 28;
  for (const struct block *block = next_block(0); block; block = next_block(block)) {
    if (block->life != LIVE || block->variable || (block->placement == PACKED && !block->is_labelled)) continue;
    for (size_t offset = 0; offset + sizeof(char *) <= block->size && budget; offset += sizeof(char *), budget--) {
      const char *value;
      memcpy(&value, alias + (block->start - base) + offset, sizeof value);
      if (value <= fault->address && value > best.value)
        best = (struct suspect){value, .block = block, .offset = offset};
    }
  }
  for (int i = 0; current_construct && current_construct->items && i < current_construct->origin.count; i++) {
    const struct item *item = &current_construct->items[i];
    if (!item->size && item->host <= fault->address && item->host >= best.value)
      best = (struct suspect){item->host, item};
  }
  return (size_t)(fault->address - best.value) < 1ul << 32 ? best : (struct suspect){0};
}

static void note_suspect(struct suspect suspect, const char *remedy) {
  char name[TEXT_LIMIT] = "";
  if (suspect.block) {
    struct subject subject = subject_of(suspect.block);
    note("", "that address is in %s, at byte %zu", subject.text, suspect.offset);
    note_mapping(suspect.block, &subject);
    note("", "%s",
         remedy ? remedy
                : "a map clause copies a pointer and not what it points to; map that too, as in map(s, s.p[0:n])");
  } else if (suspect.item) {
    struct description description = describe(&suspect.item->origin);
    const char *pointer = *description.name ? description.name : "p";
    if (*description.name) note(description.place, "the kernel was given that address in '%s'", pointer);
    if (remedy) note("", "%s", remedy);
    else note("", "map what it points to, as in map(%.*s[0:n])", (int)strcspn(pointer, "["), pointer);
  } else {
    if (suspect.variable) find_symbol(suspect.variable, true, name);
    if (*name) note("", "that address is in the 'declare target' variable '%s'", name);
    if (remedy) note("", "%s", remedy);
    else
      note("", "map what the pointer points to, as in map(%s[0:n]), which also gives the device's pointer its value",
           *name ? name : "p");
  }
}

static bool is_host_address(const char *address) {
  return !msync((void *)((uintptr_t)address & -getpagesize()), 1, MS_ASYNC);
}

static void explain_host_address(const struct stack *stack, const struct fault *fault) {
  char name[TEXT_LIMIT];
  find_symbol(fault->address, false, name);
  const char *remedy = 0;
  if (fault->kind == BAD_CALL) {
    headline(stack, "error", "a kernel calls the host's address of %s%s%s", *name ? "'" : "a function", name,
             *name ? "'" : "");
    remedy = "take the function's address inside a kernel";
  } else if (!strncmp(name, "vtable for ", 11) || !strncmp(name, "_ZTV", 4)) {
    headline(stack, "error", "a kernel uses a virtual table of the host's, the %s", name);
    remedy = "construct the object inside a kernel, or call the function without virtual dispatch";
  } else {
    headline(stack, "error", "a kernel %s host memory, at %p%s%s%s", USING[fault->access], fault->address,
             *name ? " in '" : "", name, *name ? "'" : "");
  }
  note_kernel();
  note_suspect(find_suspect(fault), remedy);
}

static bool is_mapped(const char *host) {
  for (const struct block *block = next_block(0); block; block = next_block(block))
    if (block->life == LIVE && block->host && (size_t)(host - block->host) < block->size) return true;
  return false;
}

/* A pointer to data that is not mapped may reach a kernel as null. */
static void explain_null(const struct stack *stack, const struct fault *fault) {
  headline(stack, "error", "a kernel %s a null pointer", fault->kind == BAD_CALL ? "calls" : "follows");
  note_kernel();
  for (int i = 0; current_construct && current_construct->items && i < current_construct->origin.count; i++) {
    const struct item *item = &current_construct->items[i];
    if (item->size || !item->host || !is_host_address(item->host) || is_in_memory(item->host) || is_mapped(item->host))
      continue;
    struct description description = describe(&item->origin);
    if (*description.name)
      note(description.place, "'%s' points to host memory that is not mapped, so it is null in the kernel",
           description.name);
  }
  note("", "map what the pointer points to, as in map(p[0:n])");
}

static void explain_signal(const struct stack *stack, const struct fault *fault) {
  if (fault->signal != SIGSEGV && fault->signal != SIGBUS) {
    headline(stack, "error", "a kernel was stopped by the signal '%s'", strsignal(fault->signal));
    note_kernel();
  } else if (is_in_memory(fault->address)) {
    explain_stray_access(stack, current_launch ? "a kernel" : "a copy", USING[fault->access], fault->address);
  } else if (!current_launch &&
             (box->size && fault->address >= box->address && fault->address < box->address + box->size)) {
    struct stack host = host_stack(0);
    headline(&host, "error", "a copy was given %p as a device address, which it is not", fault->address);
    note("", "check the order of the pointers and of the device numbers");
  } else if (is_host_address(fault->address) && !image_at(fault->address)) {
    explain_host_address(stack, fault);
  } else if ((fault->access != USES || fault->kind == BAD_CALL) && (uintptr_t)fault->address + NEAR < 2 * NEAR) {
    explain_null(stack, fault);
  } else {
    headline(stack, "error", "a kernel follows a pointer that is not valid");
    note_kernel();
    note("", "it may be unwritten, or point to host memory that has been freed");
  }
}

/* ---- What --omppd-sanitize finds. ---- */

static bool is_in_live_block(const char *address) {
  const struct block *block = block_at_or_below(address);
  return block && block->life == LIVE && address < block->start + block->size;
}

static void explain_wrong_value(const struct stack *stack, const struct fault *fault) {
  const struct block *block = block_of(fault->address);
  struct subject subject = subject_of(block);
  size_t byte = fault->address - (block->variable ? block->variable : block->start);
  const char *name = *subject.description.name ? subject.description.name : "...";
  if (fault->kind == UNWRITTEN_READ)
    headline(stack, "error", "a kernel reads %s at byte %zu, which nothing has written on the device", subject.text,
             byte);
  if (fault->kind == STALE_READ)
    headline(stack, "error", "a kernel reads a stale copy of %s: the host has changed byte %zu", subject.text, byte);
  if (fault->kind == RACE) {
    headline(stack, "error", "a race between teams: team %d %s %s at byte %zu, which another team has %s", fault->team,
             USING[fault->access], subject.text, byte, fault->other_wrote ? "written" : "read");
  }
  note_kernel();
  note_mapping(block, &subject);
  if (fault->kind == UNWRITTEN_READ && block->origin.what == DEVICE_ROUTINE)
    note("", "fill it first, with omp_target_memcpy or in a kernel");
  else if (fault->kind == UNWRITTEN_READ)
    note("", "map it with '%s', or write it before reading it",
         DIRECTIONS[block->origin.is_openacc][block->origin.direction | TO]);
  if (fault->kind == STALE_READ)
    note("", "copy it after the change, with '%s(%s)'; mapping data that is present copies nothing",
         update_directive(block, true), name);
  if (fault->kind == STALE_READ) note_way_on(block);
  if (fault->kind == RACE)
    note("", "use a reduction or an atomic, or make the variable private; teams cannot wait for each other");
}

/* What the program has printed comes first. An error never unlocks, so that only one thread reports. */
static void begin_report(void) {
  pthread_mutex_lock(&reporting);
  fflush(stdout);
}

/* An instruction that an optimiser has moved, or merged with another, may have no line even with -g. */
static void explain_lack_of_line(const struct stack *stack) {
  enum { STEP = 4, REACH = 32 };
  struct place found[MOST_INLINED];
  if (!find_places(current_launch->kernel, true, found) || !*found->line)
    return note("", "compile with -g to get the source line");
  note("", "this access has no source line; compile its file with -O0 as well as -g to get one");
  for (const char *next = stack->innermost + STEP; next <= stack->innermost + REACH; next += STEP)
    if (find_places(next, true, found) && *found->line && !strcmp(found->function, stack->places[0].function))
      return note(found->line, "the code just after it is from this line");
}

void report_fault(const struct fault *fault) {
  begin_report();
  lock_memory();
  struct stack stack = {0};
  add_frames(&stack, fault->frames, fault->frame_count, true);
  if (fault->kind == SIGNAL || fault->kind == BAD_CALL) {
    explain_signal(&stack, fault);
  } else if (fault->kind == STACK_OVERFLOW) {
    headline(&stack, "error", "a kernel has overflowed its stack");
    note_kernel();
    note("", "raise OMP_STACKSIZE; a GPU has far less");
  } else if (fault->kind == OUTSIDE_SECTION || (fault->kind == UNWRITTEN_READ && !is_in_live_block(fault->address))) {
    explain_stray_access(&stack, "a kernel", USING[fault->access], fault->address);
  } else {
    explain_wrong_value(&stack, fault);
  }
  if (current_launch && stack.count && !*stack.places[0].line) explain_lack_of_line(&stack);
  unlock_memory();
}

void report_host_access(const char *address, bool writes, void *instruction) {
  begin_report();
  lock_memory();
  struct stack stack = host_stack(instruction);
  const struct block *block = is_in_memory(address) ? nearest_block(address) : 0;
  char name[TEXT_LIMIT];
  find_symbol(address, true, name);
  headline(&stack, "error", "the host %s device memory, at %p", USING[writes ? WRITES : READS], address);
  if (*name) note("", "that is the device's own '%s'", name);
  if (block) {
    struct subject subject = subject_of(block);
    note_mapping(block, &subject);
  }
  note("",
       "only kernels may follow a device pointer; copy the data with omp_target_memcpy, or use the host's own pointer");
  stop_program();
}

void report_bad_copy(const char *address, size_t size) {
  begin_report();
  lock_memory();
  struct stack stack = host_stack(0);
  const struct block *block = is_in_memory(address) ? block_at_or_below(address) : 0;
  /* A launch that another thread has made is none of this. */
  current_launch = 0;
  if (!size) headline(&stack, "error", "the program frees %p, which is not a live block of device memory", address);
  else if (block && block->life == LIVE && address < block->start + block->size)
    explain_stray_access(&stack, "a copy", "goes", block->start + block->size);
  else explain_stray_access(&stack, "a copy", "uses", address);
  stop_program();
}

void report_misplaced_copy(const void *address) {
  begin_report();
  struct stack stack = host_stack(0);
  headline(&stack, "error", "a copy was given %p as a host address, which it is not", address);
  note("", "check the device numbers; the destination's comes first");
  stop_program();
}

void report_stale_host_read(const struct block *block, const char *address) {
  begin_report();
  struct stack stack = host_stack(0);
  struct subject subject = subject_of(block);
  headline(&stack, "error", "the host reads a stale copy of %s: a kernel has changed byte %zu", subject.text,
           address - block->host);
  note_mapping(block, &subject);
  note("", "copy it back first, with '%s(%s)'", update_directive(block, false),
       *subject.description.name ? subject.description.name : "...");
  note_way_on(block);
  stop_program();
}

/* A warning stops nothing, and is said once for each clause. */
static bool is_first_warning(const struct block *block) {
  static struct origin warned[64];
  static int count;
  bool is_new = count < 64;
  for (int i = 0; i < count; i++)
    is_new &= warned[i].caller != block->origin.caller || warned[i].position != block->origin.position;
  if (is_new) warned[count++] = block->origin;
  return is_new;
}

/* It is legal to copy such a value about. */
void warn_of_unwritten_result(const struct block *block, const char *address) {
  begin_report();
  if (is_first_warning(block)) {
    struct stack stack = host_stack(0);
    struct subject subject = subject_of(block);
    headline(&stack, "warning", "the host reads %s at byte %zu, which was copied back though no kernel wrote it",
             subject.text, address - block->host);
    note_mapping(block, &subject);
    note("", "map it with '%s', or copy back only what kernels write", DIRECTIONS[block->origin.is_openacc][TO | FROM]);
  }
  pthread_mutex_unlock(&reporting);
}

/* It is legal to throw away what a kernel wrote. */
void warn_of_lost_result(const struct block *block, const char *address) {
  begin_report();
  if (is_first_warning(block)) {
    struct stack stack = host_stack(0);
    struct subject subject = subject_of(block);
    headline(&stack, "warning", "the host reads %s at byte %zu, where a kernel's result was never copied back",
             subject.text, address - block->host);
    note_mapping(block, &subject);
    const struct origin *origin = &block->origin;
    bool was_entered = origin->what == ENTER_DATA;
    /* Under Clang, `target enter data` looks like `target data`. */
    bool may_have_been = origin->what == TARGET_DATA && !origin->is_openacc;
    note("", "if that result is wanted, %s it with '%s'%s", was_entered ? "unmap" : "map",
         DIRECTIONS[origin->is_openacc][was_entered ? FROM : origin->direction | FROM],
         may_have_been ? "; after 'enter data', unmap it with 'from'" : "");
  }
  pthread_mutex_unlock(&reporting);
}
