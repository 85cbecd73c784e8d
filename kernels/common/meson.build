library_sources += files(
  'activation.cpp',
  'conv_geometry.cpp',
  'gemm_geometry.cpp',
  'lookup.cpp',
  'matrices_last.cpp',
  'pool_geometry.cpp',
  'quantized_conv.cpp',
  'window_geometry.cpp',
)
