kernel_sources += files(
  'backward.cpp',
  'boxes.cpp',
  'bytes.cpp',
  'formula.cpp',
  'indices.cpp',
  'pixel_loops.cpp',
  'pooling.cpp',
  'tile_folder.cpp',
  'window_loops.cpp',
  'window_plan.cpp',
  'windows.cpp',
)
