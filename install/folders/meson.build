# Where the parts are installed.

prefix = get_option('prefix')
package_folder = python.get_install_dir() / 'opsmith'
library_folder = is_bundled ? package_folder / 'lib' : get_option('libdir')
include_folder = is_bundled ? package_folder / 'include' : get_option('includedir')
