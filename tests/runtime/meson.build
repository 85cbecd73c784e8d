runtime_tests = executable(
  'runtime_tests',
  'autocast/cast_cache_test.cpp',
  'autocast/policy_test.cpp',
  'autocast/region_test.cpp',
  'autograd/engine_test.cpp',
  'autograd/training_test.cpp',
  'core/cuda_test.cpp',
  'core/dlpack_test.cpp',
  'core/memory_test.cpp',
  'core/parallel_test.cpp',
  'core/tensor_test.cpp',
  'dispatch/backend_test.cpp',
  'dispatch/call_test.cpp',
  'dispatch/outputs_test.cpp',
  'dispatch/observer_test.cpp',
  'infer/promotion_test.cpp',
  'infer/shape_test.cpp',
  'selection/recorder_test.cpp',
  dependencies: [opsmith_dep, gtest_main, dependency('threads')],
  # The work is all in the library, and optimising the tests would triple their build time.
  override_options: ['optimization=0'],
)
test('runtime', runtime_tests, protocol: 'gtest')
