sanitizers = get_option('b_sanitize')
server_support = static_library(
  'server_support',
  'server/heap.cpp',
  'server/openmp_region.cpp',
  dependencies: openmp,
  # For tail calls. LeakSanitizer excuses the dynamic loader's blocks only if it called directly.
  override_options: ['optimization=2'],
  cpp_args: [
    '-fno-sanitize=all',
    'address' in sanitizers ? '-DUNDER_ADDRESS_SANITIZER' : [],
    'thread' in sanitizers ? '-DUNDER_THREAD_SANITIZER' : [],
  ],
)
loaded_library = shared_module(
  'loaded_library',
  'server/loaded_library.cpp',
  dependencies: opsmith_dep,
)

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
  'observers/selection_recorder_test.cpp',
  'server/allocation_test.cpp',
  'server/exception_test.cpp',
  'server/exit_test.cpp',
  'server/fork_test.cpp',
  'server/growth_test.cpp',
  'server/samples.cpp',
  'server/threads_test.cpp',
  link_whole: server_support,
  dependencies: [opsmith_dep, gtest_main, dependency('threads')],
  # The work is all in the library, and optimising the tests would triple their build time.
  cpp_pch: test_header,
  override_options: ['optimization=0'],
)
test('runtime', runtime_tests, args: ['--gtest_filter=-Server*'], protocol: 'gtest')

# conda gives LLVM's OpenMP the name of GNU's, which treats forks and threads differently.
gnu_openmp = run_command(cpp.cmd_array(), '-print-file-name=libgomp.so.1', check: true)
gnu_openmp = gnu_openmp.stdout().strip()
has_gnu_openmp = fs.is_absolute(gnu_openmp) and not meson.is_cross_build()
on_gnu_openmp = has_gnu_openmp ? {'LD_PRELOAD': gnu_openmp} : {}

# These start more threads than there may be cores, so idle ones must not spin.
server_environment = {'OMP_WAIT_POLICY': 'passive'}
server_test = {'depends': loaded_library, 'protocol': 'gtest', 'timeout': 300}
test(
  'server',
  runtime_tests,
  # A death test starts the program again, which an emulator cannot.
  args: ['--gtest_filter=Server*' + (meson.is_cross_build() ? '-*DeathTest*' : '')],
  # ThreadSanitizer sees only a part of what LLVM's runtime does, and takes that part for races.
  env: server_environment + ('thread' in sanitizers ? on_gnu_openmp : {}),
  kwargs: server_test,
)
if has_gnu_openmp and 'address' not in sanitizers and 'thread' not in sanitizers
  test(
    'server-on-gnu-openmp',
    runtime_tests,
    args: ['--gtest_filter=ServerFork*:ServerExit*:ServerException*:*OpenMp*'],
    env: server_environment + on_gnu_openmp,
    kwargs: server_test,
  )
endif
