kernel_sources += files('convolution.cpp', 'loops.cpp', 'padded_images.cpp', 'quantize.cpp')
