subdir('native')

bytecode = run_command(
  'find', meson.current_source_dir() / 'opsmith',
  '-type', 'd', '!', '-name', '__pycache__', '-printf', '%P/__pycache__\n',
  check: true,
)
bytecode_folders = []
foreach folder : bytecode.stdout().splitlines()
  bytecode_folders += folder.strip('/')
endforeach
install_subdir(
  'opsmith',
  install_dir: python.get_install_dir(),
  exclude_directories: bytecode_folders,
)
ops_stub = custom_target(
  input: generated_stub,
  output: '_ops.pyi',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
  install: true,
  install_dir: package_folder,
)

# An importable package in <build>/python/opsmith, laid out as a wheel is.
python_package = custom_target(
  'python-package',
  output: 'package.stamp',
  depfile: 'package.d',
  command: [
    python, files('stage_package.py'),
    '--source', meson.project_source_root(),
    '--package', meson.project_build_root() / 'python/opsmith',
    '--module', native_module,
    '--library', libopsmith,
    # By its path, so that the package does not wait for the plug-in's long build.
    has_cuda ? ['--cuda-plugin', cuda_plugin.full_path()] : [],
    '--header', generated_headers[0],
    '--stub', ops_stub,
    '--layout', package_layout,
    '--cmake', package_cmake_files, cmake_functions,
    '--pkgconfig', package_pkgconfig_files,
    '--highway-include', highway_include,
    '--highway-lib', highway_lib,
    '--stamp', '@OUTPUT@',
    '--depfile', '@DEPFILE@',
  ],
  build_by_default: true,
)
alias_target('package', python_package)
