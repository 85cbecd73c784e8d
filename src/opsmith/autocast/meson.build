library_sources += files(
  'autocast.cpp',
  'cast_cache.cpp',
  'region.cpp',
  'report.cpp',
  'wrapper.cpp',
)
