/* The C library is not instrumented. These routines report what its commonest ones read and write. */
#include "hooks.h"
#include "load.h"
#include "redirect.h"

static void *watched_memmove(void *to, const void *from, size_t size) {
  watcher.read_range(from, size);
  watcher.write_range(to, size);
  return memmove(to, from, size);
}

static void *watched_memset(void *to, int value, size_t size) {
  watcher.write_range(to, size);
  return memset(to, value, size);
}

static char *watched_strcpy(char *to, const char *from) { return watched_memmove(to, from, strlen(from) + 1); }

static void *watched_calloc(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (memory) watcher.write_range(memory, count * size);
  return memory;
}

static size_t watched_fread(void *to, size_t size, size_t count, FILE *file) {
  size_t done = fread(to, size, count, file);
  watcher.write_range(to, size * done);
  return done;
}

static size_t watched_fwrite(const void *from, size_t size, size_t count, FILE *file) {
  watcher.read_range(from, size * count);
  return fwrite(from, size, count, file);
}

void watch_object(struct omppd_hooks *hooks, const void *inside) {
  static const struct redirection routines[] = {
      {"memcpy", watched_memmove}, {"memmove", watched_memmove}, {"memset", watched_memset}, {"strcpy", watched_strcpy},
      {"calloc", watched_calloc},  {"fread", watched_fread},     {"fwrite", watched_fwrite}, {0},
  };
  *hooks = watcher;
  redirect(inside, routines);
}
