kernel_sources += files(
  'backward.cpp',
  'backward_loops.cpp',
  'boxes.cpp',
  'pooling.cpp',
  'tile_folder.cpp',
  'window_loops.cpp',
  'window_plan.cpp',
  'windows.cpp',
)
