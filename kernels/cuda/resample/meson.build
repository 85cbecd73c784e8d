cuda_kernel_sources += files('grid_sampler.cu', 'patches.cu', 'resample.cu')
