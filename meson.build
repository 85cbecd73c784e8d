project(
  'opsmith',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.3',
  default_options: {
    'cpp_std': 'c++20',
    'buildtype': 'release',
    'warning_level': '2',
    'b_ndebug': 'if-release',
    # nvcc links nothing here, and would fail Meson's first check on a -Wl flag from LDFLAGS.
    'cuda_link_args': [],
  },
)

fs = import('fs')
cpp = meson.get_compiler('cpp')
python = import('python').find_installation(modules: ['yaml', 'jinja2'], pure: false)

# A fused multiply-add that the compiler chose would make a value depend on its place in a loop.
add_project_arguments('-ffp-contract=off', language: 'cpp')

selection_files = []
foreach path : get_option('selection')
  selection_files += files(meson.global_source_root() / fs.expanduser(path))
endforeach
is_selective = selection_files.length() > 0
is_static = get_option('default_library') == 'static'
has_python = get_option('python') and not is_selective
is_bundled = get_option('bundled')
assert(has_python or not is_bundled, 'bundled needs the Python package, and so no selection')
if is_selective
  message('A selective build is for C++ on the CPU, so it has no Python package and no CUDA.')
endif

subdir('dependencies')
subdir('install/folders')
subdir('generated')

# Each folder adds its own files.
library_sources = []
kernel_sources = []
subdir('src/opsmith')
subdir('kernels')

abi_version = fs.read('src/opsmith/dispatch/op.h').split('kAbiVersion = ')[1].split(';')[0]
opsmith_includes = [include_directories('src'), generated_includes]
precompiled_header = meson.current_source_dir() / 'dependencies/precompiled.h'
exports = meson.current_source_dir() / 'install/exports.map'
export_arguments = ['-Wl,-Bsymbolic-functions', '-Wl,--version-script=' + exports]
compile_arguments = {
  'include_directories': opsmith_includes,
  'implicit_include_directories': false,
  'dependencies': [highway, openblas, openmp, dependency('dl')],
  'gnu_symbol_visibility': 'inlineshidden',
  'cpp_pch': precompiled_header,
  # Calls within the library need not go through the PLT. The linker drops what a selection
  # does not need.
  'cpp_args': ['-fno-semantic-interposition']
  + (is_selective ? ['-DOPSMITH_IN_SELECTIVE_CORE', '-ffunction-sections', '-fdata-sections'] : []),
}
core_arguments = compile_arguments + {
  'link_args': export_arguments + (is_selective ? ['-Wl,--gc-sections'] : []),
  'soversion': abi_version,
  'install': true,
  'install_dir': library_folder,
  'install_rpath': is_bundled ? '$ORIGIN/dependencies' : '',
}
core_sources = [generated_headers, generated_kernel_sources, kernel_sources]
other_sources = [generated_headers, generated_sources, library_sources]
if is_selective and get_option('optimization') == '3'
  # The time goes to the kernels, so all else can be compiled for size.
  core_arguments += {
    'link_whole': static_library(
      'runtime',
      other_sources,
      override_options: ['optimization=s'],
      kwargs: compile_arguments,
    ),
  }
else
  core_sources += other_sources
endif

if has_python and get_option('default_library') != 'shared'
  # The Python module and the libraries that it loads must share one core.
  both = both_libraries('opsmith', core_sources, kwargs: core_arguments)
  libopsmith = both.get_shared_lib()
  libopsmith_for_users = is_static ? both.get_static_lib() : libopsmith
else
  libopsmith = library('opsmith', core_sources, kwargs: core_arguments)
  libopsmith_for_users = libopsmith
endif
opsmith_headers = declare_dependency(
  sources: generated_headers,
  include_directories: opsmith_includes,
  dependencies: highway,
)
opsmith_dep = declare_dependency(dependencies: opsmith_headers, link_with: libopsmith)

if has_cuda
  subdir('kernels/cuda')
endif
subdir('install')
if has_python
  subdir('src/python')
endif
if get_option('tests')
  assert(not is_selective, 'the tests need every op, and so no selection')
  subdir('tests')
endif
