kernel_sources += files(
  'attention.cpp',
  'attention_loops.cpp',
  'backward.cpp',
  'query_blocks.cpp',
  'single_queries.cpp',
)
