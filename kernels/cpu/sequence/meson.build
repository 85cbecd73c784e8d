kernel_sources += files('ctc_loss.cpp', 'recurrence.cpp', 'repeated_factor.cpp', 'step_loops.cpp')
