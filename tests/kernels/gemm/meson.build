gemm_test = executable(
  'gemm_test',
  'convolution_test.cpp',
  'geometry_test.cpp',
  'openblas_test.cpp',
  'ops_test.cpp',
  'products_test.cpp',
  'reference.cpp',
  dependencies: [opsmith_dep, gtest_main, gmock, openmp, dependency('dl'), dependency('threads')],
  # The program defines BLAS routines of its own, to stand in for MKL's.
  export_dynamic: true,
  cpp_pch: test_header,
  override_options: ['optimization=1'],
)
test('gemm', gemm_test, protocol: 'gtest', timeout: 300)

thread_count_test = executable(
  'thread_count_test',
  'thread_count_test.cpp',
  dependencies: [opsmith_dep, gtest_main, openmp],
  override_options: ['optimization=0'],
)
test('thread_count', thread_count_test, protocol: 'gtest')
