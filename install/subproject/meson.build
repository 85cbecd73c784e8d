# What a project gets that has opsmith as a subproject.

for_users = declare_dependency(
  compile_args: user_flags,
  dependencies: opsmith_headers,
  link_with: libopsmith_for_users,
  link_args: is_selective ? '-Wl,--gc-sections' : [],
)
meson.override_dependency('opsmith', for_users)
if has_cuda
  meson.override_dependency(
    'opsmith-cuda',
    declare_dependency(
      compile_args: '-DOPSMITH_WITH_CUDA',
      dependencies: opsmith_dep,
      link_with: cuda_plugin,
      variables: {'nvcc_flags': ' '.join(user_nvcc_flags)},
    ),
  )
endif

meson.override_find_program(
  'opsmith',
  configure_file(
    input: launcher_template,
    output: 'opsmith',
    configuration: {
      'PYTHON': python.full_path(),
      'FOLDER': fs.relative_to(meson.project_source_root(), meson.current_build_dir()),
      'MODULE': 'codegen.command',
    },
  ),
)
