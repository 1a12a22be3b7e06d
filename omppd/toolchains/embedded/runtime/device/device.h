/* The parts of the device's process. */
#pragma once
#include "../common/leagues.h"
#include "../common/load.h"
#include "../common/protocol.h"

#pragma GCC visibility push(hidden)

/* The shared file. */
extern struct mailbox *box;
extern char *memory;
extern unsigned char *states, *snapshots;
extern size_t span;

/* main.c */
void fork_device(const char *path);
/* Whether neither process has used the page of memory that holds this offset. */
bool is_untouched(size_t offset);

/* server.c */
void *serve(void *);
/* From any thread, during a request: fill in the mailbox between these two. The second returns if the host lets it. */
void begin_message(void);
void send_message(enum message);
void forward_output_and_exit(void);
/* Fills in `holder` and `held`. */
void find_holder(struct fault *);

/* faults.c */
void catch_signals(void);
void give_signal_stack(void);
void report_fault(struct fault);

/* small_regions.c */
void shorten_small_regions(const struct loaded_image *);

/* accesses.c */
void watch_image(const struct loaded_image *);
void begin_watched_launch(void);
void forget_owners(char *start, size_t size);

#pragma GCC visibility pop
