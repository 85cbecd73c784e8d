library_sources += files('gemm_geometry.cpp')
