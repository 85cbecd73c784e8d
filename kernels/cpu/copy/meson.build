kernel_sources += files(
  'cast.cpp',
  'convert.cpp',
  'copy.cpp',
  'move.cpp',
  'splice.cpp',
  'streaming.cpp',
  'tiling.cpp',
)
