library_sources += files(
  'checks.cpp',
  'rules/copy.cpp',
  'rules/create.cpp',
  'rules/join.cpp',
  'rules/matmul.cpp',
  'rules/normalize.cpp',
)

subdir('formula')
