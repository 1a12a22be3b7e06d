/* Loading images and running their kernels, in whichever process the device is. */
#pragma once
#include <pthread.h>
#include <stdbool.h>

#include "hooks.h"
#include "module.h"
#include "redirect.h"

enum { MOST_ARGUMENTS = 1024 };

struct launch {
  void *kernel;
  int count; /* of arguments, each one word */
  enum { ONE_BY_ONE, AS_ARRAY, AS_POINTERS /* an array of their addresses */ } passing;
  int device, device_count, thread_limit;
};

struct loaded_image {
  void *handle;
  struct range range, variables;
  char *bias;
  struct omppd_hooks *hooks; /* an image that omppd 0.1 or the compiler alone has linked has none */
  int descriptor;
  unsigned long inode;
};

struct loaded_image load_image(struct omppd_blob);
void unload_image(const struct loaded_image *);
/* One at a time, and always on a thread that `start_kernel_thread` has made. */
void run_kernel(const struct launch *, void **arguments);
void start_kernel_thread(void *(*body)(void *));

/* `words` has room for the most arguments. */
void call_with_words(void (*routine)(void *, ...), int count, void **words);
size_t kernel_stack_size(void);
/* How many teams a kernel gets if it names no number. */
int default_teams(void);
/* Called in the kernel's thread whenever libgomp starts the next team there. */
extern void (*on_next_team)(void);
