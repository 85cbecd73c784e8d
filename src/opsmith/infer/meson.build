library_sources += files(
  'checks.cpp',
  'rules/attention.cpp',
  'rules/convolution.cpp',
  'rules/copy.cpp',
  'rules/create.cpp',
  'rules/fused.cpp',
  'rules/index.cpp',
  'rules/join.cpp',
  'rules/linalg.cpp',
  'rules/loss.cpp',
  'rules/matmul.cpp',
  'rules/normalize.cpp',
  'rules/pooling.cpp',
  'rules/quantized.cpp',
  'rules/resample.cpp',
  'rules/scan.cpp',
  'rules/sequence.cpp',
  'rules/sort.cpp',
  'rules/training.cpp',
)

subdir('formula')
