cuda_kernel_sources += files('ctc_loss.cu', 'recurrence.cu')
