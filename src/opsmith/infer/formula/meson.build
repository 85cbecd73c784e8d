library_sources += files(
  'broadcast.cpp',
  'launch.cpp',
  'pointwise.cpp',
  'promotion.cpp',
  'reduce.cpp',
  'window.cpp',
)
