description: AMD GPUs
kind: [nohost, gpu]
arch: [amdgcn]
vendor: [amd]
aliases: {gcn: amdgcn, gfx803: fiji, polaris10: fiji, polaris11: fiji, carrizo: gfx801, tonga: gfx802, iceland: gfx802,
  tongapro: gfx805, stoney: gfx810}
triples: [amdgcn-amdhsa, amdgcn-amd-amdhsa]
defines: {__AMDGCN__: 1, __AMDGPU__: 1, __AMD__: 1}
fast_math: {include: [gpu_math.h]}
default_isa: gfx906
any_isa:
  pattern: 'gfx(\d+)(?:\d[\da-f]|(?:-\d)?-generic)'
  defines: {'__${0}__': 1, '__GFX${1}__': 1, __amdgcn_processor__: '"${0}"', __amdgcn_target_id__: '"${isa}"'}
features:
  sramecc+: {isa: [sramecc], defines: {__amdgcn_feature_sramecc__: 1}}
  sramecc-: {defines: {__amdgcn_feature_sramecc__: 0}}
  xnack+: {isa: [xnack], defines: {__amdgcn_feature_xnack__: 1}}
  xnack-: {defines: {__amdgcn_feature_xnack__: 0}}
isas:
  fiji:
    isa: [gfx8-insts]
    defines: {__gfx803__: 1, __GFX8__: 1, __GCN3__: 1, __amdgcn_processor__: '"gfx803"', __amdgcn_target_id__: '"gfx803"'}
  gfx801: &gcn3
    isa: [gfx8-insts]
    defines: {__GCN3__: 1}
  gfx802: *gcn3
  gfx805: *gcn3
  gfx810: *gcn3
  gfx900: &gcn5
    isa: [gfx8-insts, gfx9-insts]
    defines: {__GCN5__: 1}
  gfx902: *gcn5
  gfx904: *gcn5
  gfx906: *gcn5
  gfx909: *gcn5
  gfx90c: *gcn5
  gfx9-generic: *gcn5
  gfx908:
    isa: [gfx8-insts, gfx9-insts]
    defines: {__CDNA1__: 1}
  gfx90a:
    isa: [gfx8-insts, gfx9-insts, gfx90a-insts]
    defines: {__CDNA2__: 1}
  gfx940: &cdna3
    isa: [gfx8-insts, gfx9-insts, gfx90a-insts, gfx940-insts]
    defines: {__CDNA3__: 1}
  gfx941: *cdna3
  gfx942: *cdna3
  gfx9-4-generic: *cdna3
  gfx950:
    isa: [gfx8-insts, gfx9-insts, gfx90a-insts, gfx940-insts, gfx950-insts]
    defines: {__CDNA3__: 1}
  gfx1010: &rdna1
    isa: [gfx8-insts, gfx9-insts, gfx10-insts]
  gfx1011: *rdna1
  gfx1012: *rdna1
  gfx1013: *rdna1
  gfx10-1-generic: *rdna1
  gfx1030: &rdna2
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts]
    defines: {__RDNA2__: 1}
  gfx1031: *rdna2
  gfx1032: *rdna2
  gfx1033: *rdna2
  gfx1034: *rdna2
  gfx1035: *rdna2
  gfx1036: *rdna2
  gfx10-3-generic: *rdna2
  gfx1100: &rdna3
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts, gfx11-insts]
    defines: {__RDNA3__: 1}
  gfx1101: *rdna3
  gfx1102: *rdna3
  gfx1103: *rdna3
  gfx1150: *rdna3
  gfx1151: *rdna3
  gfx1152: *rdna3
  gfx1153: *rdna3
  gfx11-generic: *rdna3
  gfx1200: &rdna4
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts, gfx11-insts, gfx12-insts]
  gfx1201: *rdna4
  gfx12-generic: *rdna4
  gfx1250: &gfx125
    isa: [gfx8-insts, gfx9-insts, gfx10-insts, gfx10-3-insts, gfx11-insts, gfx12-insts, gfx1250-insts]
  gfx1251: *gfx125
