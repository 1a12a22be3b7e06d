description: Intel GPUs, under Clang
kind: [nohost, gpu]
arch: [spirv64]
vendor: [intel]
triples: [spirv64-intel]
defines: {__SPIRV__: 1, __SPIRV64__: 1}
any_isa:
  pattern: '\w+'
