#include <stdio.h>

#pragma omp begin declare variant match(device={arch(nvptx)})
#include "nvptx.h"
#pragma omp end declare variant

#ifndef WIDTH
#define WIDTH 16
#endif

void report(void) {
  int on_device = 0;
#pragma omp target map(from: on_device)
  on_device = WIDTH;
  printf("%d %d\n", WIDTH, on_device);
}
