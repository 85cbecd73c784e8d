kernel_sources += files(
  'accumulate.cpp',
  'bound_loop.cpp',
  'engine.cpp',
  'pointwise.cpp',
  'reduction.cpp',
  'reduction_plan.cpp',
  'repeated_rows.cpp',
  'tile_loop.cpp',
)
