library_sources += files(
  'arange.cpp',
  'gather.cpp',
  'triangle.cpp',
)
