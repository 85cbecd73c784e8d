kernel_sources += files('distance.cpp', 'distance_loops.cpp', 'lapack.cpp', 'nuclear_norm.cpp')
