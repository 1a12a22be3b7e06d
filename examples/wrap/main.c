#include <mpi.h>

void report(void);

int main(void) {
  int major, minor;
  report();
  return MPI_Get_version(&major, &minor);
}
