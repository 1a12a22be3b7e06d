/* What a linked file tells the run time of the embedded device. It includes nothing, so that it compiles fast. */
#pragma once

struct omppd_blob {
  const char *start, *end;
};

/* Generated at each link. */
struct omppd_module {
  struct omppd_blob library; /* the run time in the program's process */
  struct omppd_blob program; /* the device's process */
  int has_sanitizer;         /* that program has the run time of a compiler's sanitizer */
  int assumes_alignment;     /* some device code may count on more than its elements' alignment */
  int aligns_variables;      /* under GCC: some external variable asks for an alignment */
  int aligns_accesses;       /* under GCC: see aligned_accesses.py */
  unsigned long unified;     /* a bit for each device that shares the host's memory */
  const char *clauses;       /* under GCC: see clause_names.py */
};
