# Each harness links with a driver as a test, and with libFuzzer in the build that `run` makes.

# They rely on a cap on their addresses, which qemu-user accepts and ignores.
if meson.is_cross_build()
  subdir_done()
endif

has_libfuzzer = '-fsanitize=fuzzer-no-link' in get_option('cpp_args')
fuzz_arguments = {
  'dependencies': [opsmith_dep, dependency('dl')],
  # Only the library's branches should guide libFuzzer.
  'cpp_args': has_libfuzzer ? ['-fno-sanitize=fuzzer-no-link'] : [],
  'override_options': ['optimization=' + (has_libfuzzer ? '1' : '0')],
}
fuzz_report = static_library('fuzz_report', 'report.cpp', kwargs: fuzz_arguments)
fuzz_driver = static_library('fuzz_driver', 'driver.cpp', kwargs: fuzz_arguments)

harnesses = {
  'boxed_calls': {
    'sources': ['boxed_calls.cpp', 'call_plan.cpp', 'mend.cpp', 'tensor_plan.cpp'],
    'seeds': '10000',
  },
  'dlpack': {'sources': ['dlpack.cpp'], 'seeds': '10000'},
}
foreach name, harness : harnesses
  parts = [static_library(name, harness['sources'], kwargs: fuzz_arguments), fuzz_report]
  test(
    'fuzz_' + name,
    executable(name + '_seeded', link_whole: parts + fuzz_driver, kwargs: fuzz_arguments),
    args: [meson.current_source_dir() / 'regressions' / name, '0', harness['seeds'], '0.95'],
    # Loading the plug-in would take longer than all the imports.
    env: {'OPSMITH_CUDA_PLUGIN': '/dev/null'},
    timeout: 120,
  )
  if has_libfuzzer
    executable(name, link_whole: parts, link_args: '-fsanitize=fuzzer', kwargs: fuzz_arguments)
  endif
endforeach
