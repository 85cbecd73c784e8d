library_sources += files(
  'convolution.cpp',
  'copy.cpp',
  'create.cpp',
  'equal.cpp',
  'index.cpp',
  'linalg.cpp',
  'loss.cpp',
  'matmul.cpp',
  'reshape.cpp',
  'split.cpp',
  'tensor_methods.cpp',
  'view.cpp',
)
