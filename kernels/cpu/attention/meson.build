library_sources += files('attention.cpp')
