# The machine that the compiler builds for. The entry under `machines` for its processor applies.
description: the host processor
kind: [host, cpu]
aliases: {arm64: aarch64, sse4: sse4.2}
machines:
  x86_64:
    arch: [x86_64, x86]
    # An isa is active when the compiler, with the unit's flags, defines its macro.
    isa_macros:
      mmx: __MMX__
      sse: __SSE__
      sse2: __SSE2__
      sse3: __SSE3__
      ssse3: __SSSE3__
      sse4.1: __SSE4_1__
      sse4.2: __SSE4_2__
      sse4a: __SSE4A__
      avx: __AVX__
      avx2: __AVX2__
      fma: __FMA__
      fma4: __FMA4__
      f16c: __F16C__
      xop: __XOP__
      aes: __AES__
      pclmul: __PCLMUL__
      sha: __SHA__
      popcnt: __POPCNT__
      abm: __ABM__
      lzcnt: __LZCNT__
      bmi: __BMI__
      bmi2: __BMI2__
      tbm: __TBM__
      adx: __ADX__
      movbe: __MOVBE__
      crc32: __CRC32__
      rdrnd: __RDRND__
      rdseed: __RDSEED__
      rtm: __RTM__
      prfchw: __PRFCHW__
      fsgsbase: __FSGSBASE__
      fxsr: __FXSR__
      xsave: __XSAVE__
      xsavec: __XSAVEC__
      xsaveopt: __XSAVEOPT__
      xsaves: __XSAVES__
      clflushopt: __CLFLUSHOPT__
      clwb: __CLWB__
      gfni: __GFNI__
      vaes: __VAES__
      vpclmulqdq: __VPCLMULQDQ__
      avxvnni: __AVXVNNI__
      avxifma: __AVXIFMA__
      avxvnniint8: __AVXVNNIINT8__
      avxvnniint16: __AVXVNNIINT16__
      avxneconvert: __AVXNECONVERT__
      avx512f: __AVX512F__
      avx512cd: __AVX512CD__
      avx512bw: __AVX512BW__
      avx512dq: __AVX512DQ__
      avx512vl: __AVX512VL__
      avx512er: __AVX512ER__
      avx512pf: __AVX512PF__
      avx512ifma: __AVX512IFMA__
      avx512vbmi: __AVX512VBMI__
      avx512vbmi2: __AVX512VBMI2__
      avx512vnni: __AVX512VNNI__
      avx512bitalg: __AVX512BITALG__
      avx512vpopcntdq: __AVX512VPOPCNTDQ__
      avx512bf16: __AVX512BF16__
      avx512fp16: __AVX512FP16__
      avx512vp2intersect: __AVX512VP2INTERSECT__
      avx10.1: __AVX10_1__
      avx10.2: __AVX10_2__
      amx-tile: __AMX_TILE__
      amx-int8: __AMX_INT8__
      amx-bf16: __AMX_BF16__
      amx-fp16: __AMX_FP16__
      serialize: __SERIALIZE__
      waitpkg: __WAITPKG__
      movdiri: __MOVDIRI__
      movdir64b: __MOVDIR64B__
  aarch64:
    arch: [aarch64]
    isa_macros:
      neon: __ARM_NEON
      sve: __ARM_FEATURE_SVE
      sve2: __ARM_FEATURE_SVE2
      sme: __ARM_FEATURE_SME
      aes: __ARM_FEATURE_AES
      sha2: __ARM_FEATURE_SHA2
      sha3: __ARM_FEATURE_SHA3
      crc: __ARM_FEATURE_CRC32
      lse: __ARM_FEATURE_ATOMICS
      dotprod: __ARM_FEATURE_DOTPROD
      fullfp16: __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
      bf16: __ARM_FEATURE_BF16
      i8mm: __ARM_FEATURE_MATMUL_INT8
