kernel_sources += files('lines.cpp', 'running_sums.cpp', 'scan.cpp')
