library_sources += files(
  'copy.cpp',
  'create.cpp',
  'reshape.cpp',
  'tensor_methods.cpp',
  'view.cpp',
)
