# Finds the libraries that opsmith is built on.

highway = dependency('libhwy', version: '>=1.0.3', include_type: 'system', required: false)
openblas = dependency('openblas', include_type: 'system', required: false)
openmp = dependency('openmp', required: false)

# DLPack is one header, with no file for pkg-config. In an environment it lies beside Highway's.
found = {
  'Highway 1.0.3 or later (libhwy-dev)': highway.found(),
  'OpenBLAS (libopenblas-openmp-dev)': openblas.found(),
  'DLPack (libdlpack-dev)': cpp.has_header('dlpack/dlpack.h', dependencies: highway),
  'OpenMP (libomp-dev, for Clang)': openmp.found(),
}
missing = []
foreach name, is_found : found
  missing += is_found ? [] : name
endforeach
if missing.length() > 0
  error(
    'Install these, which pkg-config (pkgconf) must find. Debian\'s names are in brackets:\n  '
    + '\n  '.join(missing),
  )
endif

openblas_config = openblas.get_variable(pkgconfig: 'openblas_config', default_value: '')
if openblas_config != '' and not openblas_config.contains('USE_OPENMP=1')
  warning(
    'This OpenBLAS is not built for OpenMP, so it will ignore set_num_threads. To take the one',
    'that is, put its folder (/usr/lib/*/openblas-openmp/pkgconfig) in PKG_CONFIG_PATH.',
  )
endif

highway_include = highway.get_variable(pkgconfig: 'includedir')
highway_lib = highway.get_variable(pkgconfig: 'libdir')
openblas_lib = openblas.get_variable(pkgconfig: 'libdir')
dlpack_include = fs.is_dir(highway_include / 'dlpack') ? highway_include : '/usr/include'

if is_bundled
  bundled_folder = meson.current_build_dir() / 'bundled'
  run_command(
    python, files('bundle.py'),
    '--patchelf', find_program('patchelf'),
    '--output', bundled_folder,
    highway_lib / 'libhwy.so',
    openblas_lib / 'libopenblas.so',
    check: true,
  )
  highway = declare_dependency(
    dependencies: highway.partial_dependency(compile_args: true, includes: true),
    link_args: ['-L' + bundled_folder, bundled_folder / 'libhwy.so'],
  )
  openblas = declare_dependency(
    dependencies: openblas.partial_dependency(compile_args: true, includes: true),
    link_args: ['-L' + bundled_folder, bundled_folder / 'libopenblas.so'],
  )
endif

cuda_option = (
  get_option('cuda')
  .require(not is_selective, error_message: 'a selective build has no CUDA')
  .require(has_python or not is_static, error_message: 'the CUDA plug-in needs a shared core')
)
has_cuda = add_languages('cuda', native: false, required: cuda_option)
if has_cuda
  cuda_libraries = dependency(
    'cuda',
    version: '>=12.4',
    modules: ['cudart', 'cublas', 'cublasLt', 'cusolver', 'cudnn'],
    include_type: 'system',
    required: cuda_option,
  )
  has_cuda = cuda_libraries.found()
endif
if has_cuda
  cuda_headers = cuda_libraries.partial_dependency(compile_args: true, includes: true)
  cudnn_version = []
  foreach part : ['CUDNN_MAJOR', 'CUDNN_MINOR', 'CUDNN_PATCHLEVEL']
    cudnn_version += cpp.get_define(
      part,
      prefix: '#include <cudnn_version.h>',
      dependencies: cuda_headers,
    )
  endforeach
  has_cuda = cuda_option.require(
    cudnn_version[0].version_compare('>=9'),
    error_message: 'the CUDA plug-in needs cuDNN 9 or later',
  ).allowed()
endif
