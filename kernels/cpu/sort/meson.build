kernel_sources += files('extreme.cpp', 'extreme_loops.cpp', 'sort.cpp')
