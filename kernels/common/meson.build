library_sources += files(
  'activation.cpp',
  'conv_geometry.cpp',
  'gemm_geometry.cpp',
  'grid_geometry.cpp',
  'lookup.cpp',
  'matrices_last.cpp',
  'patch_geometry.cpp',
  'pool_geometry.cpp',
  'quantized_conv.cpp',
  'resample_geometry.cpp',
  'scatter.cpp',
  'window_geometry.cpp',
)
