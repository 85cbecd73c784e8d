simd_test_sources = files(
  'accuracy_test.cpp',
  'exact_test.cpp',
  'half_test.cpp',
  'primitives.cpp',
)
