library_sources += files(
  'rules/copy.cpp',
  'rules/create.cpp',
  'rules/join.cpp',
  'rules/matmul.cpp',
  'rules/normalize.cpp',
)

subdir('formula')
