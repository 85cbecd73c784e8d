library_sources += files('convolution.cpp', 'depthwise.cpp', 'patches.cpp')
