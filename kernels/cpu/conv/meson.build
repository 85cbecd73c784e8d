kernel_sources += files(
  'boxes.cpp',
  'convolution.cpp',
  'depthwise.cpp',
  'depthwise_gradient.cpp',
  'direct.cpp',
  'filters.cpp',
  'panel_gradient.cpp',
  'patches.cpp',
  'winograd.cpp',
  'winograd_transforms.cpp',
)
