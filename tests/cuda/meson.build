# The plug-in's twin, whose unchanged kernels run on the host; docs/cuda-development.md explains it.

subdir('shim')

# Meson picks the compiler by a file's suffix, so each .cu file is included by a .cpp file.
kernel_paths = []
foreach source : cuda_kernel_sources
  kernel_paths += fs.relative_to(source, meson.current_build_dir())
endforeach
foreach source : generated_cuda_kernel_sources
  kernel_paths += fs.name(source.full_path())
endforeach
host_kernel_sources = []
foreach path : kernel_paths
  host_kernel_sources += configure_file(
    input: 'kernel.cpp.in',
    output: path.split('/cuda/')[-1].underscorify() + '.cpp',
    configuration: {'PATH': path},
  )
endforeach

cuda_plugin_on_host = shared_library(
  'opsmith_cuda_on_host',
  host_kernel_sources,
  generated_headers,
  implicit_include_directories: false,
  include_directories: opsmith_includes,
  dependencies: cuda_shim_dep,
  cpp_pch: precompiled_header,
  link_whole: cuda_host_code,
  link_with: libopsmith,
  link_args: plugin_link_arguments,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['optimization=1'],
)
alias_target('cuda-on-host', cuda_plugin_on_host)

# What `-lcudart` finds when shim/nvcc.py stands in for nvcc.
run_command(
  'ln', '-sfn',
  fs.name(cuda_shim.full_path()),
  meson.current_build_dir() / 'shim/libcudart.so',
  check: true,
)

cuda_device_tests = executable(
  'cuda_device_tests',
  'device/offsets_test.cpp',
  'device/warp_test.cpp',
  dependencies: [opsmith_dep, cuda_shim_dep, gtest_main, gmock],
  link_with: cuda_plugin_on_host,
  override_options: ['optimization=0'],
)
test('cuda-device', cuda_device_tests, protocol: 'gtest')
