library_sources += files(
  'call_graph.cpp',
  'call_text.cpp',
  'chrome_trace.cpp',
  'data_flow.cpp',
  'picture.cpp',
  'profiler.cpp',
  'quoting.cpp',
  'selection_recorder.cpp',
  'storage_serials.cpp',
)
