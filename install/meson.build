# Installs the headers, the generator, and what tells other build systems about them.

# Without the PLT, each call of an op saves a jump.
user_flags = ['-ffp-contract=off', '-fno-plt']
string_abi = cpp.get_define('_GLIBCXX_USE_CXX11_ABI', prefix: '#include <string>')
user_flags += string_abi != '' ? f'-D_GLIBCXX_USE_CXX11_ABI=@string_abi@' : []
user_nvcc_flags = ['--expt-relaxed-constexpr', '--fmad=false']

foreach folder, destination : {'src/opsmith': 'opsmith', 'kernels': 'opsmith/kernels'}
  others = run_command(
    'find', meson.project_source_root() / folder,
    '-type', 'f', '!', '-name', '*.h', '!', '-name', '*.cuh', '-printf', '%P\n',
    check: true,
  )
  install_subdir(
    meson.project_source_root() / folder,
    install_dir: include_folder / destination,
    strip_directory: true,
    exclude_files: others.stdout().splitlines(),
  )
endforeach

generator_folder = has_python ? package_folder : get_option('datadir') / 'opsmith'
install_data('../ops.yaml', install_dir: generator_folder)
install_subdir(
  meson.project_source_root() / 'codegen',
  install_dir: generator_folder / (has_python ? '_codegen' : 'codegen'),
  strip_directory: true,
  exclude_directories: '__pycache__',
)

cmake_templates = files('opsmithConfig.cmake.in', 'opsmithConfigVersion.cmake.in')
cmake_functions = files('opsmithFunctions.cmake')
install_data(cmake_functions, install_dir: library_folder / 'cmake/opsmith')
cmake_values = {
  'VERSION': meson.project_version(),
  'FLAGS': ';'.join(user_flags),
  'NVCC_FLAGS': ';'.join(user_nvcc_flags),
  'CORE': f'libopsmith.so.@abi_version@',
}
layout_values = {'flags': ' '.join(user_flags), 'nvcc_flags': ' '.join(user_nvcc_flags)}
pkgconfig_templates = files('opsmith.pc.in') + (has_cuda ? files('opsmith-cuda.pc.in') : [])
pkgconfig_values = layout_values + {'version': meson.project_version()}
launcher_template = files('opsmith.in')

if has_python
  subdir('package')
endif
if not is_bundled
  subdir('prefix')
endif
subdir('subproject')
