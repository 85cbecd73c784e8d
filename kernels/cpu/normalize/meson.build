library_sources += files(
  'layer_norm.cpp',
  'layer_norm_loops.cpp',
  'softmax.cpp',
  'softmax_loops.cpp',
)
