/* omppd.mk puts this folder on the compilers' paths for headers, and omppd takes it off again. So only a compiler that
   make runs without omppd reads this file, in the place of the C library's. Its message must not fail a build
   that has -Werror. A traditional preprocessor, as for Fortran, has no __STDC__ and must see nothing. */
#ifdef __STDC__
#if (defined _OPENMP || defined _OPENACC) && !defined __ASSEMBLER__ && !defined __CUDACC__ && !defined OMPPD_BYPASSED
#define OMPPD_BYPASSED
#ifndef __clang__
#pragma message("this compile bypasses omppd; in the Makefile, write $(call omppd_wrap,COMPILER)")
#elif __clang_major__ >= 19
/* Clang shows no other message in a system header. Before 19 it cannot keep -Werror from this one. */
#pragma clang diagnostic push
#pragma clang diagnostic warning "-W#warnings"
#warning "this compile bypasses omppd; in the Makefile, write $(call omppd_wrap,COMPILER)"
#pragma clang diagnostic pop
#endif
#endif
#pragma GCC system_header
#if __has_include_next(<stdc-predef.h>)
#include_next <stdc-predef.h>
#endif
#endif
