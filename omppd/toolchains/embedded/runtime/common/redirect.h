/* Reading a loaded object's tables, and changing where its calls of other objects' routines go. */
#pragma once
#include <stdbool.h>

struct redirection {
  const char *name;
  void *replacement;
};
struct range {
  char *start, *end;
};

/* Each takes any address inside the object. */

/* `routines` ends in one with no name. Returns how many of them the object calls. */
int redirect(const void *inside, const struct redirection *routines);
bool calls(const void *inside, const char *routine);
/* Whether it calls a routine whose name has this start, other than the listed ones. */
bool calls_others(const void *inside, const char *start, const struct redirection *listed);
/* The word through which the object's code reaches an exported variable. Null if no code uses it. */
void **slot_of_variable(const void *inside, const void *variable);
struct range whole_object(const void *inside);
struct range writable_part(const void *inside);
/* The part that is read-only once it has been relocated, which holds the virtual tables. */
struct range relocated_part(const void *inside);

static inline bool is_within(struct range range, const void *address) {
  return (const char *)address >= range.start && (const char *)address < range.end;
}
