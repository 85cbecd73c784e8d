engine_test = executable(
  'engine_test',
  files(
    'bounds_test.cpp',
    'copy_test.cpp',
    'formula_call_test.cpp',
    'operands.cpp',
    'pointwise_test.cpp',
    'reduction_test.cpp',
    'streaming_test.cpp',
    'targets.cpp',
  ),
  dependencies: [opsmith_dep, gtest_main],
  cpp_pch: test_header,
  override_options: ['optimization=1'],
)
test('engine', engine_test, protocol: 'gtest', timeout: 300)
