# make OMPPD_TARGETS=nvptx:sm_80@cpu && ./width
CFLAGS = -O2 -fopenmp -MMD -MP

include $(shell omppd makefile)

width: main.o report.o
	$(CC) $(LDFLAGS) -fopenmp $^ -o $@

-include main.d report.d
