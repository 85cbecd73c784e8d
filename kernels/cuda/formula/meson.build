cuda_host_sources += files('layout.cpp', 'pointwise.cpp', 'reduction.cpp', 'window.cpp')
cuda_kernel_sources += files('plain_reduction.cu')
