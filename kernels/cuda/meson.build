# The CUDA back end, as the plug-in libopsmith_cuda.so.

# Each folder adds its own files. Those with no kernel are plain C++, and are compiled only once for
# this plug-in and for its twin in tests/cuda.
cuda_host_sources = files('plugin.cpp')
cuda_kernel_sources = []
subdir('attention')
subdir('conv')
subdir('copy')
subdir('cudnn')
subdir('formula')
subdir('gemm')
subdir('index')
subdir('linalg')
subdir('loss')
subdir('normalize')
subdir('pool')
subdir('quantized')
subdir('random')
subdir('resample')
subdir('runtime')
subdir('scan')
subdir('sequence')
subdir('sort')
subdir('support')
subdir('training')

cuda_host_code = static_library(
  'opsmith_cuda_host',
  cuda_host_sources,
  generated_cuda_host_sources,
  generated_headers,
  include_directories: opsmith_includes,
  implicit_include_directories: false,
  dependencies: cuda_headers,
  cpp_pch: precompiled_header,
  gnu_symbol_visibility: 'inlineshidden',
  override_options: get_option('optimization') == '3' ? ['optimization=2'] : [],
  pic: true,
)

nvcc = meson.get_compiler('cuda')
nvcc_arguments = [
  '--expt-relaxed-constexpr',
  # Without fused multiply-adds of nvcc's choosing, a value does not depend on its place in a loop.
  '--fmad=false',
  '-Xcompiler=-Wno-missing-field-initializers',
  # Meson does not pass `gnu_symbol_visibility` on to nvcc.
  '-Xcompiler=-fvisibility=hidden',
  '-Xfatbin=-compress-all',
  '-Xptxas=--warn-on-spills',
]

assert(get_option('gpu_architectures').length() > 0, 'gpu_architectures must name at least one')
is_tuned = nvcc.version().startswith('13.0.')
newest = 0
foreach architecture : get_option('gpu_architectures')
  nvcc_arguments += f'-gencode=arch=compute_@architecture@,code=sm_@architecture@'
  is_tuned = is_tuned and architecture in ['80', '90']
  newest = architecture.to_int() > newest ? architecture.to_int() : newest
endforeach
nvcc_arguments += f'-gencode=arch=compute_@newest@,code=compute_@newest@'

# A spill is our fault where the kernels were fitted to the registers. Elsewhere it is only slow.
if is_tuned
  nvcc_arguments += '-Xptxas=--warning-as-error'
endif

# The last folder that nvcc would link from is the toolkit's own, which the loader may not know.
nvcc_plan = run_command(nvcc.cmd_array(), '--dryrun', '-c', '-x', 'cu', '/dev/null', check: true)
toolkit_lib = ''
foreach line : nvcc_plan.stderr().splitlines()
  if line.startswith('#$ LIBRARIES=') and line.contains('-L')
    toolkit_lib = line.split('-L')[-1].strip('" ')
  endif
endforeach

plugin_link_arguments = [
  '-Wl,-Bsymbolic-functions',
  '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
]
cuda_plugin = shared_library(
  'opsmith_cuda',
  cuda_kernel_sources,
  generated_cuda_kernel_sources,
  generated_headers,
  include_directories: opsmith_includes,
  implicit_include_directories: false,
  cuda_args: nvcc_arguments,
  dependencies: cuda_libraries,
  link_whole: cuda_host_code,
  link_with: libopsmith,
  link_language: 'cpp',
  # With the new tags, LD_LIBRARY_PATH comes before the run-time search path.
  link_args: plugin_link_arguments + ['-Wl,--enable-new-dtags'],
  build_rpath: toolkit_lib,
  install_rpath: '$ORIGIN:' + toolkit_lib,
  override_options: ['cuda_std=c++20'],
  install: true,
  install_dir: library_folder,
)
alias_target('cuda-plugin', cuda_plugin)
