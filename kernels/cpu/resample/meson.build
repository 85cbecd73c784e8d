kernel_sources += files(
  'grid_sampler.cpp',
  'loops.cpp',
  'mix.cpp',
  'patches.cpp',
  'pick.cpp',
  'pixel_shuffle.cpp',
  'resample.cpp',
)
