/* The device's side of the mailbox. */
#include "device.h"

static pthread_mutex_t speaking = PTHREAD_MUTEX_INITIALIZER;
static FILE *output;

static struct image {
  struct image *next;
  struct range range, variables;
} *images;
static char *next_image;
static size_t next_image_size;

void begin_message(void) { pthread_mutex_lock(&speaking); }

static void answer(enum message message) {
  box->message = message;
  pass_turn(&box->turns, HOST);
}

static void await_host(void) {
  while (!await_turn(&box->turns, DEVICE)) {}
}

void send_message(enum message message) {
  answer(message);
  await_host();
  pthread_mutex_unlock(&speaking);
}

static ssize_t send_output(void *cookie, const char *text, size_t size) {
  for (size_t sent = 0, part; sent < size; sent += part) {
    part = size - sent < TEXT_SIZE ? size - sent : TEXT_SIZE;
    begin_message();
    memcpy(box->text, text + sent, box->size = part);
    send_message(OUTPUT);
  }
  return size;
}

static void send_exit(int status, void *unused) {
  fflush(0);
  begin_message();
  box->size = status;
  send_message(EXIT);
}

/* What a kernel prints goes through the program's own stream, and so keeps its place there. */
void forward_output_and_exit(void) {
  stdout = output = fopencookie(0, "w", (cookie_io_functions_t){.write = send_output});
  setvbuf(output, 0, _IOLBF, BUFSIZ);
  on_exit(send_exit, 0);
}

void find_holder(struct fault *fault) {
  for (struct image *image = images; image; image = image->next)
    for (char **word = (char **)((uintptr_t)image->variables.start & -8); (char *)(word + 1) <= image->variables.end;
         word++)
      if (*word <= fault->address && *word > fault->held) fault->holder = (char *)word, fault->held = *word;
}

static void load(void) {
  struct loaded_image loaded = load_image((struct omppd_blob){next_image, next_image + next_image_size});
  free(next_image);
  next_image = 0, next_image_size = 0;
  struct image *image = malloc(sizeof *image);
  *image = (struct image){images, loaded.range, loaded.variables};
  images = image;
  if (box->is_sanitized && loaded.hooks) watch_image(&loaded);
  else shorten_small_regions(&loaded);
  box->image = loaded;
}

static void unload(struct loaded_image loaded) {
  struct image **place = &images;
  while ((*place)->range.start != loaded.range.start) place = &(*place)->next;
  struct image *image = *place;
  *place = image->next;
  free(image);
  unload_image(&loaded);
}

static void change_protection(void) {
  for (struct change *change = box->changes; change < box->changes + box->change_count; change++) {
    if (mprotect(change->start, change->size, change->is_open ? PROT_READ | PROT_WRITE : PROT_NONE) && change->is_open)
      fail("cannot map the embedded device's memory", strerror(errno));
    if (!change->is_open) forget_owners(change->start, change->size);
  }
  box->change_count = 0;
}

void *serve(void *unused) {
  /* In the child of a fork, the thread that held it is gone. */
  speaking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  give_signal_stack();
  for (;; fflush(output), answer(DONE)) {
    await_host();
    change_protection();
    switch (box->message) {
    case APPEND_TO_IMAGE:
      next_image = realloc(next_image, next_image_size + box->size);
      memcpy(next_image + next_image_size, box->text, box->size);
      next_image_size += box->size;
      break;
    case LOAD: load(); break;
    case UNLOAD: unload(box->image); break;
    case FIND_SYMBOL: box->address = dlsym(box->image.handle, box->text); break;
    case FIND_SLOT: box->address = (char *)slot_of_variable(box->image.range.start, box->address); break;
    case READ: memcpy(box->text, box->address, box->size); break;
    case WRITE: memcpy(box->address, box->text, box->size); break;
    case LAUNCH:
      if (box->is_sanitized) begin_watched_launch();
      run_kernel(&box->launch, (void **)box->text);
      break;
    case FORK: fork_device(box->text); break;
    case QUIT: fflush(0), _exit(EXIT_SUCCESS);
    default: break;
    }
  }
}
