# Runs the generator on ops.yaml. Its output goes to this folder's twin in the build folder.

# Ops are spread over the shards by a hash of their name, so that an edit recompiles only one.
shards = 16

generated_names = ['ops.h', 'kernels.h', 'ops.pyi', 'ops.md', 'selected_dtypes.h']
generated_names += ['library.cpp', 'selection.cpp', 'cuda_table.cpp']
foreach shard : range(shards)
  generated_names += [f'ops_@shard@.cpp', f'cpu_@shard@.cpp', f'cuda_@shard@.cu']
endforeach

generated_destinations = []
foreach name : generated_names
  generated_destinations += name == 'ops.h' ? include_folder / 'opsmith' : false
endforeach

generated = custom_target(
  'ops',
  input: '../ops.yaml',
  output: generated_names,
  depfile: 'ops.d',
  command: [
    python, '-m', 'codegen', '@INPUT@',
    '--output', '@OUTDIR@',
    '--shards', shards.to_string(),
    '--selection', selection_files,
    '--depfile', '@DEPFILE@',
  ],
  # pip's isolated builds keep their packages on this path.
  env: environment({'PYTHONPATH': meson.project_source_root()}, method: 'prepend'),
  install: true,
  install_dir: generated_destinations,
)

generated_headers = [generated[0], generated[1], generated[4]]
generated_stub = generated[2]
generated_reference = generated[3]
generated_sources = []
generated_kernel_sources = []
generated_cuda_host_sources = []
generated_cuda_kernel_sources = []
foreach index : range(generated_names.length())
  name = generated_names[index]
  if name.endswith('.cu')
    generated_cuda_kernel_sources += generated[index]
  elif name.startswith('cuda_')
    generated_cuda_host_sources += generated[index]
  elif name.startswith('cpu_')
    generated_kernel_sources += generated[index]
  elif name.endswith('.cpp')
    generated_sources += generated[index]
  endif
endforeach

# Kernels are included as <opsmith/kernels/...>, here as in an installed copy.
run_command('mkdir', '-p', meson.current_build_dir() / 'opsmith', check: true)
run_command(
  'ln', '-sfn',
  meson.project_source_root() / 'kernels',
  meson.current_build_dir() / 'opsmith/kernels',
  check: true,
)
generated_includes = include_directories('.')

# A header and not flags, so that switching an option recompiles only the files that include it.
build_options = configuration_data({'OPSMITH_HAS_CUDA_PLUGIN': has_cuda ? 'true' : 'false'})
if has_cuda
  build_options.set_quoted('OPSMITH_CUDA_VERSION', cuda_libraries.version())
  build_options.set_quoted('OPSMITH_CUDNN_VERSION', '.'.join(cudnn_version))
  build_options.set('OPSMITH_GPU_ARCHITECTURES', ', '.join(get_option('gpu_architectures')))
endif
configure_file(output: 'build_options.h', configuration: build_options)
