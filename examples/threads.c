#include <omp.h>
#include <stdio.h>

#pragma omp begin declare variant match(device={arch(nvptx)})
#define NUM_THREADS 128
#pragma omp end declare variant

#pragma omp begin declare variant match(device={arch(amdgcn)})
#define NUM_THREADS 64
#pragma omp end declare variant

#ifndef NUM_THREADS
#define NUM_THREADS 16
#endif

int main(void) {
  printf("%d\n", NUM_THREADS);
  for (int device = 0; device < omp_get_num_devices(); device++) {
    int threads = 0;
#pragma omp target device(device) map(from: threads)
    threads = NUM_THREADS;
    printf("%d\n", threads);
  }
}
