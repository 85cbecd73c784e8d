library_sources += files('blas.cpp', 'gemm.cpp', 'matmul.cpp', 'simd_gemm.cpp')
