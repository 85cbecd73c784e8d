library_sources += files(
  'accumulate.cpp',
  'bound_loop.cpp',
  'engine.cpp',
  'pointwise.cpp',
  'reduction.cpp',
  'reduction_plan.cpp',
  'tile_loop.cpp',
)
