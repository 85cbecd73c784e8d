library_sources += files(
  'blas.cpp',
  'dot.cpp',
  'gemm.cpp',
  'matmul.cpp',
  'openblas.cpp',
  'simd_gemm.cpp',
)
