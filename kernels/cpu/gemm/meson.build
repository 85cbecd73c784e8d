kernel_sources += files(
  'blas.cpp',
  'blocked.cpp',
  'dot.cpp',
  'dots.cpp',
  'epilogue.cpp',
  'gemm.cpp',
  'matmul.cpp',
  'openblas.cpp',
  'pack.cpp',
  'pairs.cpp',
  'panels.cpp',
  'skinny.cpp',
)
