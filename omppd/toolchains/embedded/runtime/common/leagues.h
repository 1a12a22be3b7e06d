/* Clang's teams, and what else is needed to stand in for libomp. */
#pragma once
#include <stdarg.h>
#include <stdint.h>

#include "kernels.h"

/* Gives the image's kernels as many teams as they ask for. */
void complete_leagues(void *handle, const void *inside);
/* Where the image's calls of this OpenMP routine go from then on. */
void *openmp_routine(void *handle, const char *name);

/* In a routine that forks. The real one takes all of `words`. The body takes the addresses of two numbers in place of
   the first three. */
#define READ_WORDS \
  void *words[MOST_ARGUMENTS + 1]; \
  if (count > MOST_ARGUMENTS - 3) fail("cannot run a kernel", "a region of it uses over 1021 variables"); \
  words[0] = place, words[1] = (void *)(long)count, words[2] = body; \
  va_list list; \
  va_start(list, body); \
  for (int i = 0; i < count; i++) words[3 + i] = va_arg(list, void *); \
  va_end(list)

/* The place of a team among teams, or of a thread among threads. With a `count` of 0, libomp decides. */
struct member {
  uint64_t number, count;
};
struct share {
  uint64_t first, count, stride;
  bool is_last;
};
bool is_for_teams(int schedule);
struct share share_of(struct member, int schedule, uint64_t trips, uint64_t chunk);

/* Divides a loop as libomp does, for the includer's `member_for(schedule, chunk)`. Clang's loops all count upwards by one. */
#define DEFINE_STATIC_INIT(suffix, type, step_type) \
  static void static_init_##suffix(void *place, int number, int schedule, int *is_last, type *lower, type *upper, \
                                   step_type *stride, step_type step, step_type chunk) { \
    struct member member = member_for(schedule, chunk); \
    if (!member.count) \
      return ((typeof(&static_init_##suffix))real.__kmpc_for_static_init_##suffix)(place, number, schedule, is_last, \
                                                                                   lower, upper, stride, step, chunk); \
    *is_last = false, *stride = 1; \
    if (*upper < *lower) return; \
    struct share share = share_of(member, schedule, (uint64_t)*upper - *lower + 1, chunk < 1 ? 1 : chunk); \
    *lower += share.first, *upper = *lower + (share.count - 1), *stride = share.stride, *is_last = share.is_last; \
  }
#define DEFINE_STATIC_INITS \
  DEFINE_STATIC_INIT(4, int32_t, int32_t) \
  DEFINE_STATIC_INIT(4u, uint32_t, int32_t) \
  DEFINE_STATIC_INIT(8, int64_t, int64_t) \
  DEFINE_STATIC_INIT(8u, uint64_t, int64_t)
