/* The arguments of a launch: a list that ends in a null word. Each has its value in the same word or in the next. */
#include <stdint.h>

enum { NUM_TEAMS = 1 << 8, THREAD_LIMIT = 2 << 8, NAME_MASK = 0xff00, VALUE_FOLLOWS = 1 << 7, VALUE_SHIFT = 16 };

static inline int argument_words(void **argument) { return (intptr_t)*argument & VALUE_FOLLOWS ? 2 : 1; }
static inline int argument_name(void **argument) { return (intptr_t)*argument & NAME_MASK; }
static inline intptr_t argument_value(void **argument) {
  return argument_words(argument) == 2 ? (intptr_t)argument[1] : (intptr_t)argument[0] >> VALUE_SHIFT;
}
