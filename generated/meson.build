# Runs the generator on ops.yaml. Its output goes to this folder's twin in the build folder.

# Ops are spread over the shards by a hash of their name, so that an edit recompiles only one.
shards = 16

generated_names = ['ops.h', 'kernels.h', 'ops.pyi', 'ops.md', 'library.cpp']
foreach shard : range(shards)
  generated_names += [f'ops_@shard@.cpp', f'cpu_@shard@.cpp']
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
    '--depfile', '@DEPFILE@',
  ],
  env: {'PYTHONPATH': meson.project_source_root()},
)

generated_headers = [generated[0], generated[1]]
generated_stub = generated[2]
generated_reference = generated[3]
generated_sources = generated

# Kernels are included as <opsmith/kernels/...>, here as in an installed copy.
run_command('mkdir', '-p', meson.current_build_dir() / 'opsmith', check: true)
run_command(
  'ln', '-sfn',
  meson.project_source_root() / 'kernels',
  meson.current_build_dir() / 'opsmith/kernels',
  check: true,
)
generated_includes = include_directories('.')
