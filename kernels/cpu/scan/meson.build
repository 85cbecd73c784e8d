library_sources += files('lines.cpp', 'scan.cpp')
