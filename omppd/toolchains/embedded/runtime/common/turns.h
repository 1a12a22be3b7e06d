/* Two threads, perhaps of two processes, that work in turn. */
#pragma once
#include <stdbool.h>

enum side { HOST, DEVICE };

struct turns {
  _Atomic unsigned whose; /* a side */
  _Atomic bool is_asleep[2];
};

long nanoseconds(void);
void pass_turn(struct turns *, enum side to);
/* False if it has not come within a fraction of a second. */
bool await_turn(struct turns *, enum side own);
