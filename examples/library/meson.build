# Builds the example without `opsmith build`, as a project of its own.
project('demo', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=release', 'cuda_link_args='])

# An installed opsmith, or else the one in subprojects/opsmith.
opsmith_dep = dependency('opsmith', allow_fallback: true, default_options: ['python=false'])
opsmith = find_program('opsmith')

outputs = ['ops.h', 'kernels.h', 'library.cpp', 'ops_0.cpp', 'cpu_0.cpp']
sources = ['blur.cpp']
dependencies = [opsmith_dep]
if get_option('cuda')
  add_languages('cuda', native: false)
  opsmith_cuda = dependency('opsmith-cuda')
  # Code for an A100, and PTX that the driver compiles for later chips.
  nvcc_flags = opsmith_cuda.get_variable('nvcc_flags').split() + ['-std=c++20', '-arch=sm_80']
  add_project_arguments(nvcc_flags, language: 'cuda')
  outputs += ['cuda_0.cu', 'cuda_table.cpp']
  sources += 'blur.cu'
  dependencies += [opsmith_cuda, dependency('cuda', modules: ['cudart'])]
endif

generated = custom_target(
  input: 'ops.yaml',
  output: outputs,
  command: [opsmith, 'gen', '@INPUT@', '-o', '@OUTDIR@'],
)

demo = library(
  'demo',
  generated,
  sources,
  dependencies: dependencies,
  gnu_symbol_visibility: 'inlineshidden',
  link_language: 'cpp',
)

executable('main', 'main.cpp', generated[0], link_with: demo, dependencies: opsmith_dep)
