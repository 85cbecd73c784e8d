# A Python package that holds everything: a wheel, or the one in the build folder.

package_layout = configure_file(
  output: '_layout.json',
  output_format: 'json',
  configuration: layout_values + {
    'include': 'include',
    'lib': 'lib',
    'highway_include': 'include',
    'highway_lib': 'lib/dependencies',
  },
  install: is_bundled,
  install_dir: package_folder,
)

package_cmake_files = []
foreach template : cmake_templates
  package_cmake_files += configure_file(
    input: template,
    output: '@BASENAME@',
    format: 'cmake@',
    configuration: cmake_values + {
      'INCLUDE': '../include',
      'BIN': '../../../../../bin',  # from lib/pythonX.Y/site-packages/opsmith/lib
      'HIGHWAY_INCLUDE': '../include',
      'HIGHWAY_LIB': 'dependencies',
      'OPENBLAS_LIB': 'dependencies',
    },
    install: is_bundled,
    install_dir: library_folder / 'cmake/opsmith',
  )
endforeach

package_pkgconfig_files = []
foreach template : pkgconfig_templates
  package_pkgconfig_files += configure_file(
    input: template,
    output: '@BASENAME@',
    configuration: pkgconfig_values + {
      'include': '../include',
      'requires': '',
      'libs': '-L${libdir}/dependencies -lhwy -Wl,-rpath,${libdir} -Wl,-rpath,${libdir}/dependencies',
    },
    install: is_bundled,
    install_dir: library_folder / 'pkgconfig',
  )
endforeach

if is_bundled
  install_subdir(bundled_folder, install_dir: library_folder / 'dependencies', strip_directory: true)
  install_subdir(highway_include / 'hwy', install_dir: include_folder, exclude_directories: ['contrib', 'tests'])
  install_subdir(dlpack_include / 'dlpack', install_dir: include_folder)
  # A wheel holds no links, so a linker script gives `-lopsmith` its name.
  configure_file(
    input: 'libopsmith.so.in',
    output: 'libopsmith.so',
    configuration: cmake_values,
    install_dir: library_folder,
  )
endif
