kernel_sources += files(
  'arange.cpp',
  'gather.cpp',
  'repeat.cpp',
  'scatter.cpp',
  'triangle.cpp',
)
