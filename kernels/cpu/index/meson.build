kernel_sources += files(
  'arange.cpp',
  'gather.cpp',
  'repeat.cpp',
  'reverse.cpp',
  'scatter.cpp',
  'scatter_elements.cpp',
  'scatter_loops.cpp',
  'scatter_rows.cpp',
  'scatter_sparse.cpp',
  'triangle.cpp',
)
