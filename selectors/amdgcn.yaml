description: AMD GPUs
kind: [nohost, gpu]
arch: [amdgcn]
vendor: [amd]
aliases: {gcn: amdgcn, gfx803: fiji}
triples: [amdgcn-amdhsa, amdgcn-amd-amdhsa]
defines: {__AMDGCN__: 1, __AMDGPU__: 1, __AMD__: 1}
fast_math: {include: [gpu_math.h]}
default_isa: gfx906
isas:
  fiji:
    isa: [gfx8-insts]
    defines: {__gfx803__: 1, __GFX8__: 1, __GCN3__: 1, __amdgcn_processor__: '"gfx803"', __amdgcn_target_id__: '"gfx803"'}
  gfx900:
    isa: [gfx8-insts, gfx9-insts]
    defines: {__gfx900__: 1, __GFX9__: 1, __GCN5__: 1, __amdgcn_processor__: '"gfx900"', __amdgcn_target_id__: '"gfx900"'}
  gfx902:
    isa: [gfx8-insts, gfx9-insts]
    defines: {__gfx902__: 1, __GFX9__: 1, __GCN5__: 1, __amdgcn_processor__: '"gfx902"', __amdgcn_target_id__: '"gfx902"'}
  gfx904:
    isa: [gfx8-insts, gfx9-insts]
    defines: {__gfx904__: 1, __GFX9__: 1, __GCN5__: 1, __amdgcn_processor__: '"gfx904"', __amdgcn_target_id__: '"gfx904"'}
  gfx906:
    isa: [gfx8-insts, gfx9-insts]
    defines: {__gfx906__: 1, __GFX9__: 1, __GCN5__: 1, __amdgcn_processor__: '"gfx906"', __amdgcn_target_id__: '"gfx906"'}
  gfx908:
    isa: [gfx8-insts, gfx9-insts]
    defines: {__gfx908__: 1, __GFX9__: 1, __CDNA1__: 1, __amdgcn_processor__: '"gfx908"', __amdgcn_target_id__: '"gfx908"'}
  gfx909:
    isa: [gfx8-insts, gfx9-insts]
    defines: {__gfx909__: 1, __GFX9__: 1, __GCN5__: 1, __amdgcn_processor__: '"gfx909"', __amdgcn_target_id__: '"gfx909"'}
  gfx90a:
    isa: [gfx8-insts, gfx9-insts, gfx90a-insts]
    defines: {__gfx90a__: 1, __GFX9__: 1, __CDNA2__: 1, __amdgcn_processor__: '"gfx90a"', __amdgcn_target_id__: '"gfx90a"'}
  gfx90c:
    isa: [gfx8-insts, gfx9-insts]
    defines: {__gfx90c__: 1, __GFX9__: 1, __GCN5__: 1, __amdgcn_processor__: '"gfx90c"', __amdgcn_target_id__: '"gfx90c"'}
  gfx942:
    isa: [gfx8-insts, gfx9-insts, gfx90a-insts, gfx940-insts]
    defines: {__gfx942__: 1, __GFX9__: 1, __CDNA3__: 1, __amdgcn_processor__: '"gfx942"', __amdgcn_target_id__: '"gfx942"'}
  gfx950:
    isa: [gfx8-insts, gfx9-insts, gfx90a-insts, gfx940-insts, gfx950-insts]
    defines: {__gfx950__: 1, __GFX9__: 1, __CDNA3__: 1, __amdgcn_processor__: '"gfx950"', __amdgcn_target_id__: '"gfx950"'}
  gfx1030:
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts]
    defines: {__gfx1030__: 1, __GFX10__: 1, __RDNA2__: 1, __amdgcn_processor__: '"gfx1030"', __amdgcn_target_id__: '"gfx1030"'}
  gfx1036:
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts]
    defines: {__gfx1036__: 1, __GFX10__: 1, __RDNA2__: 1, __amdgcn_processor__: '"gfx1036"', __amdgcn_target_id__: '"gfx1036"'}
  gfx1100:
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts, gfx11-insts]
    defines: {__gfx1100__: 1, __GFX11__: 1, __RDNA3__: 1, __amdgcn_processor__: '"gfx1100"', __amdgcn_target_id__: '"gfx1100"'}
  gfx1101:
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts, gfx11-insts]
    defines: {__gfx1101__: 1, __GFX11__: 1, __RDNA3__: 1, __amdgcn_processor__: '"gfx1101"', __amdgcn_target_id__: '"gfx1101"'}
  gfx1103:
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts, gfx11-insts]
    defines: {__gfx1103__: 1, __GFX11__: 1, __RDNA3__: 1, __amdgcn_processor__: '"gfx1103"', __amdgcn_target_id__: '"gfx1103"'}
