/* Under -ffast-math, single-precision functions in terms of the instructions that GPUs have for them.

   A GPU's pass reads this before the source, so it includes nothing and leaves no macro behind. The definitions serve
   for inlining alone: a pointer to one of these functions is the library's. Clang brings device mathematics of its own. */
#if defined __FAST_MATH__ && !defined __clang__
#pragma GCC system_header

#ifdef __cplusplus
#define OMPPD_FAST(name) extern "C" __inline__ __attribute__((__gnu_inline__, __always_inline__)) float name(float __x) throw()
#else
#define OMPPD_FAST(name) extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) float name(float __x)
#endif

/* This file names no target's macro, or a unit that read it would serve no other GPU than those it was compiled for. */
#ifdef OMPPD_NEEDS_AMD_ASSEMBLY
/* GCC 12 knows none of AMD's instructions. Sine and cosine take turns, and the older GPUs 256 at most. */
#define OMPPD_INSTRUCTION(text, x) __extension__({ float __y; __asm__(text : "=v"(__y) : "v"(x)); __y; })
#define OMPPD_EXP2(x) OMPPD_INSTRUCTION("v_exp_f32 %0, %1", x)
#define OMPPD_LOG2(x) OMPPD_INSTRUCTION("v_log_f32 %0, %1", x)
/* The distance from the nearest whole turn, which is exact. `v_fract_f32` would round a small negative angle up to
   nearly one turn, and lose its digits. GCC 12 misprints 1/(2 pi) as an operand, so that stands in the text. */
#define OMPPD_TURNS(x) __extension__({ \
  float __all = OMPPD_INSTRUCTION("v_mul_f32 %0, 0x3e22f983, %1", x); __all - OMPPD_INSTRUCTION("v_rndne_f32 %0, %1", __all); })
OMPPD_FAST(exp2f) { return OMPPD_EXP2(__x); }
OMPPD_FAST(log2f) { return OMPPD_LOG2(__x); }
OMPPD_FAST(sinf) { float __turns = OMPPD_TURNS(__x); return OMPPD_INSTRUCTION("v_sin_f32 %0, %1", __turns); }
OMPPD_FAST(cosf) { float __turns = OMPPD_TURNS(__x); return OMPPD_INSTRUCTION("v_cos_f32 %0, %1", __turns); }
#else
/* GCC turns these two, sinf and cosf into instructions by itself. */
#define OMPPD_EXP2(x) __builtin_exp2f(x)
#define OMPPD_LOG2(x) __builtin_log2f(x)
#endif

OMPPD_FAST(expf) { return OMPPD_EXP2(__x * 1.44269504f); }
OMPPD_FAST(logf) { return OMPPD_LOG2(__x) * 0.693147181f; }
OMPPD_FAST(log10f) { return OMPPD_LOG2(__x) * 0.301029996f; }

#undef OMPPD_FAST
#undef OMPPD_INSTRUCTION
#undef OMPPD_EXP2
#undef OMPPD_LOG2
#undef OMPPD_TURNS
#endif
