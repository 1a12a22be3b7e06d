description: NVIDIA GPUs
kind: [nohost, gpu]
arch: [nvptx]
vendor: [nvidia]
aliases: {nvptx64: nvptx}
triples: [nvptx-none, nvptx64-nvidia-cuda]
defines: {__nvptx__: 1, __NVPTX__: 1, __PTX__: 1}
fast_math: {include: [gpu_math.h]}
default_isa: sm_80
any_isa:
  pattern: 'sm_(\d+)[a-z]?'
  defines: {__PTX_SM__: '${1}0'}
isas:
  sm_30:
  sm_32:
  sm_35:
  sm_37:
  sm_50:
  sm_52:
  sm_53:
  sm_60:
  sm_61:
  sm_62:
  sm_70:
  sm_72:
  sm_75:
  sm_80:
  sm_86:
  sm_87:
  sm_88:
  sm_89:
  sm_90:
  sm_90a:
  sm_100:
  sm_100a:
  sm_100f:
  sm_101:
  sm_101a:
  sm_101f:
  sm_103:
  sm_103a:
  sm_103f:
  sm_110:
  sm_110a:
  sm_110f:
  sm_120:
  sm_120a:
  sm_120f:
  sm_121:
  sm_121a:
  sm_121f:
