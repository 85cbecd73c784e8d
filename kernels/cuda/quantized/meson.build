cuda_kernel_sources += files('convolution.cu', 'quantize.cu')
