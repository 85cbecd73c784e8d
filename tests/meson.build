gtest_main = dependency('gtest', main: true, include_type: 'system')
gmock = dependency('gmock', include_type: 'system')

# Each folder makes one test program.
subdir('runtime')
subdir('kernels/engine')
subdir('kernels/gemm')
subdir('kernels/ops')
subdir('kernels/simd')
