library_sources += files(
  'conv_geometry.cpp',
  'gemm_geometry.cpp',
  'pool_geometry.cpp',
  'window_geometry.cpp',
)
