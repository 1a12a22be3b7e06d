/* Loading a shared object from memory, so that a program needs no file beside it. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "module.h"

/* The OpenMP run time may hold a lock that its exit handler would wait for. */
static inline __attribute__((noreturn)) void fail(const char *what, const char *why) {
  fprintf(stderr, "omppd: %s: %s\n", what, why);
  fflush(0);
  _exit(EXIT_FAILURE);
}

#define FILE_LIMIT "the limit on file size (ulimit -f) is too low"

static inline int file_in_memory(struct omppd_blob blob) {
  struct rlimit limit;
  if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < (size_t)(blob.end - blob.start))
    fail("cannot copy a device to memory", FILE_LIMIT);
  int descriptor = memfd_create("omppd", MFD_CLOEXEC);
  if (descriptor < 0) fail("cannot copy a device to memory", strerror(errno));
  for (const char *next = blob.start; next < blob.end;) {
    ssize_t written = write(descriptor, next, blob.end - next);
    if (written < 0 && errno != EINTR) fail("cannot copy a device to memory", strerror(errno));
    if (written > 0) next += written;
  }
  return descriptor;
}

enum { PATH_SIZE = 64 };

/* A debugger, or any other process, would take /proc/self for its own. */
static inline void path_of_descriptor(char path[PATH_SIZE], int descriptor) {
  char process[16] = "";
  if (readlink("/proc/self", process, sizeof process - 1) < 0) fail("cannot load a device", "/proc is not mounted");
  snprintf(path, PATH_SIZE, "/proc/%s/fd/%d", process, descriptor);
}

struct loaded {
  void *handle;
  int descriptor;
};

/* The descriptor stays open for debuggers and sanitizers, which read an object by its path. */
static inline struct loaded load_from_memory(struct omppd_blob blob) {
  int descriptor = file_in_memory(blob);
  /* The loader knows objects by path. If the program has closed an earlier one's descriptor, its number is used up. */
  char path[PATH_SIZE];
  for (;;) {
    path_of_descriptor(path, descriptor);
    void *earlier = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!earlier) break;
    dlclose(earlier);
    int next = fcntl(descriptor, F_DUPFD_CLOEXEC, descriptor + 1);
    close(descriptor);
    descriptor = next;
  }
  void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail("cannot load a device", dlerror());
  return (struct loaded){handle, descriptor};
}

/* The first linked file of a program loads the run time, and the others find it. Returns its routine `name`. */
static inline void *run_time_routine(const struct omppd_module *module, const char *name) {
  struct link_map *object;
  dlinfo(dlopen(0, RTLD_LAZY), RTLD_DI_LINKMAP, &object);
  for (; object; object = object->l_next) {
    void *handle = strncmp(object->l_name, "/proc/", 6) ? 0 : dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    void *routine = handle ? dlsym(handle, name) : 0;
    if (handle) dlclose(handle);
    if (routine) return routine;
  }
  return dlsym(load_from_memory(module->library).handle, name);
}
