library_sources += files('cast.cpp', 'convert.cpp', 'copy.cpp', 'move.cpp', 'tiling.cpp')
