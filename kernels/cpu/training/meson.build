kernel_sources += files('step_loops.cpp', 'steps.cpp')
