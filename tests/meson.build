gtest_main = dependency('gtest', main: true, include_type: 'system')
gmock = dependency('gmock', include_type: 'system')
test_header = meson.current_source_dir() / 'precompiled.h'

# Each folder makes its own test programs.
subdir('runtime')
subdir('fuzz/native')
subdir('kernels/engine')
subdir('kernels/gemm')
subdir('kernels/ops')
subdir('kernels/simd')

# The shim switches between a kernel's threads in x86-64 assembly.
if has_cuda and host_machine.cpu_family() == 'x86_64'
  subdir('cuda')
  test(
    'cuda',
    runtime_tests,
    args: ['--gtest_filter=Cuda.*'],
    env: {'OPSMITH_CUDA_PLUGIN': cuda_plugin_on_host.full_path()},
    depends: cuda_plugin_on_host,
    protocol: 'gtest',
  )
endif
