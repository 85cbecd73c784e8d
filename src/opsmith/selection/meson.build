library_sources += files('recorder.cpp', 'selection.cpp')
