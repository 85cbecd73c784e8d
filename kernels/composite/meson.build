library_sources += files(
  'copy.cpp',
  'create.cpp',
  'equal.cpp',
  'reshape.cpp',
  'split.cpp',
  'tensor_methods.cpp',
  'view.cpp',
)
