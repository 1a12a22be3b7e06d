# An MPI program and a Fortran program that call the same offload code.
#     make && ./with-mpi && ./with-fortran
TARGETS = nvptx:sm_80@cpu

all: with-mpi with-fortran

report.o: report.c nvptx.h
	omppd wrap --omppd-targets=$(TARGETS) mpicc -fopenmp -c report.c

with-mpi: main.c report.o
	omppd wrap mpicc -fopenmp $^ -o $@

with-fortran: main.f90 report.o
	omppd wrap gfortran -fopenmp $^ -o $@
