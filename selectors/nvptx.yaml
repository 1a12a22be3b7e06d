description: NVIDIA GPUs
kind: [nohost, gpu]
arch: [nvptx]
vendor: [nvidia]
aliases: {nvptx64: nvptx}
triples: [nvptx-none, nvptx64-nvidia-cuda]
defines: {__nvptx__: 1, __NVPTX__: 1, __PTX__: 1}
fast_math: {include: [gpu_math.h]}
default_isa: sm_80
isas:
  sm_30: {defines: {__PTX_SM__: 300}}
  sm_35: {defines: {__PTX_SM__: 350}}
  sm_37: {defines: {__PTX_SM__: 370}}
  sm_50: {defines: {__PTX_SM__: 500}}
  sm_52: {defines: {__PTX_SM__: 520}}
  sm_53: {defines: {__PTX_SM__: 530}}
  sm_60: {defines: {__PTX_SM__: 600}}
  sm_61: {defines: {__PTX_SM__: 610}}
  sm_62: {defines: {__PTX_SM__: 620}}
  sm_70: {defines: {__PTX_SM__: 700}}
  sm_72: {defines: {__PTX_SM__: 720}}
  sm_75: {defines: {__PTX_SM__: 750}}
  sm_80: {defines: {__PTX_SM__: 800}}
  sm_86: {defines: {__PTX_SM__: 860}}
  sm_87: {defines: {__PTX_SM__: 870}}
  sm_89: {defines: {__PTX_SM__: 890}}
  sm_90: {defines: {__PTX_SM__: 900}}
  sm_100: {defines: {__PTX_SM__: 1000}}
  sm_120: {defines: {__PTX_SM__: 1200}}
