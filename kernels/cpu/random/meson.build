kernel_sources += files(
  'random.cpp',
  'random_loops.cpp',
)
