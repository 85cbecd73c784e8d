library_sources += files('pooling.cpp', 'window_loops.cpp', 'windows.cpp')
