library_sources += files(
  'random.cpp',
  'random_loops.cpp',
)
