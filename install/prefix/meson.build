# `meson install` into a prefix, whose Highway and OpenBLAS are the machine's. Its files name each
# other by relative paths, so it can be moved.

lib = prefix / library_folder
bin = prefix / get_option('bindir')
foreach template : pkgconfig_templates
  configure_file(
    input: template,
    output: '@BASENAME@',
    configuration: pkgconfig_values + {
      'include': fs.relative_to(prefix / include_folder, lib),
      'requires': 'libhwy' + (is_static ? ', openblas' : ''),
      'libs': is_static ? '-fopenmp -ldl -Wl,--gc-sections' : '',
    },
    install_dir: library_folder / 'pkgconfig',
  )
endforeach

foreach template : cmake_templates
  configure_file(
    input: template,
    output: '@BASENAME@',
    format: 'cmake@',
    configuration: cmake_values + {
      'INCLUDE': fs.relative_to(prefix / include_folder, lib),
      'BIN': fs.relative_to(bin, lib),
      'HIGHWAY_INCLUDE': highway_include,
      'HIGHWAY_LIB': highway_lib,
      'OPENBLAS_LIB': openblas_lib,
    } + (is_static ? {'CORE': 'libopsmith.a'} : {}),
    install_dir: library_folder / 'cmake/opsmith',
  )
endforeach

configure_file(
  input: launcher_template,
  output: 'opsmith',
  configuration: {
    'PYTHON': python.full_path(),
    'FOLDER': fs.relative_to(prefix / generator_folder / (has_python ? '..' : ''), bin),
    'MODULE': has_python ? 'opsmith' : 'codegen.command',
  },
  install_dir: get_option('bindir'),
)

if has_python
  configure_file(
    output: '_layout.json',
    output_format: 'json',
    configuration: layout_values + {
      'include': fs.relative_to(prefix / include_folder, prefix / package_folder),
      'lib': fs.relative_to(lib, prefix / package_folder),
      'highway_include': highway_include,
      'highway_lib': highway_lib,
    },
    install_dir: package_folder,
  )
endif
