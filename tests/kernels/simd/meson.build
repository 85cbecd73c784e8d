# The primitives are all in headers, so this needs nothing from the library.
simd_test = executable(
  'simd_test',
  files('accuracy_test.cpp', 'exact_test.cpp', 'half_test.cpp', 'primitives.cpp'),
  include_directories: [opsmith_includes, include_directories('../../..')],
  dependencies: [highway, gtest_main],
)
test('simd', simd_test, protocol: 'gtest', timeout: 300)
