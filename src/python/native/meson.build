# The extension module opsmith._native.

nanobind_root = run_command(
  python,
  '-c', 'import nanobind, os; print(os.path.dirname(nanobind.__file__))',
  check: true,
).stdout().strip()

# The stable ABI has vectorcall from 3.12 on, so one binary serves all those versions.
stable_abi = python.language_version().version_compare('>=3.12') ? '3.12' : ''

to_libraries = '$ORIGIN' / fs.relative_to(prefix / library_folder, prefix / package_folder)
native_search_path = [to_libraries] + (is_bundled ? [to_libraries / 'dependencies'] : [])

native_module = python.extension_module(
  '_native',
  files(
    'autocast.cpp',
    'autograd.cpp',
    'binder.cpp',
    'convert.cpp',
    'cuda.cpp',
    'descriptions.cpp',
    'errors.cpp',
    'export_tensor.cpp',
    'function.cpp',
    'gil.cpp',
    'help.cpp',
    'import_array.cpp',
    'indexing.cpp',
    'library.cpp',
    'module.cpp',
    'observe.cpp',
    'overload.cpp',
    'tensor_methods.cpp',
    'tensor_object.cpp',
    'torch_calls.cpp',
    'torch_exchange.cpp',
    'torch_gradients.cpp',
    'value_types.cpp',
  ),
  nanobind_root / 'src/nb_combined.cpp',
  dependencies: [opsmith_dep, openblas],
  cpp_args: [
    '-isystem' + nanobind_root / 'include',
    '-isystem' + nanobind_root / 'ext/robin_map/include',
    '-DNB_DOMAIN=opsmith',
    '-DNB_COMPACT_ASSERTIONS',
    '-DOPSMITH_VERSION="@0@"'.format(meson.project_version()),
    '-DOPSMITH_COMPILER="@0@ @1@"'.format(cpp.get_id(), cpp.version()),
    '-fno-strict-aliasing',
    '-fno-plt',
    '-ffunction-sections',
  ],
  link_args: ['-Wl,--gc-sections', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  gnu_symbol_visibility: 'hidden',
  override_options: get_option('optimization') == '3' ? ['optimization=2'] : [],
  limited_api: stable_abi,
  build_rpath: '$ORIGIN/lib',
  install_rpath: ':'.join(native_search_path),
  subdir: 'opsmith',
  install: true,
)
