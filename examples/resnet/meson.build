# The time is spent in the library, so more optimisation would only slow the build.
project(
  'resnet',
  'cpp',
  default_options: ['cpp_std=c++20', 'optimization=1', 'debug=false', 'warning_level=2'],
)

executable(
  'classify',
  'checkpoint.cpp',
  'image.cpp',
  'main.cpp',
  'model.cpp',
  'preprocess.cpp',
  'quantized_model.cpp',
  dependencies: [
    dependency('opsmith'),
    dependency('libpng'),
    dependency('libturbojpeg'),
    dependency('nlohmann_json'),
  ],
)
