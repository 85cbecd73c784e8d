# opsmith_add_library(<name> SCHEMA <file> [SOURCES <file>...] [STATIC] [CUDA])
#
# A library of the schema's ops, which is generated again whenever the schema changes. It is shared
# unless STATIC is given. CUDA adds the CUDA kernels, and needs that language to be enabled.
function(opsmith_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STATIC;CUDA" "SCHEMA" "SOURCES")
  if(NOT arg_SCHEMA OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: opsmith_add_library(<name> SCHEMA <file> [SOURCES <file>...] [STATIC] [CUDA])")
  endif()
  if(NOT OPSMITH_COMMAND)
    message(FATAL_ERROR "The opsmith command was not found; put it on PATH, or set OPSMITH_COMMAND")
  endif()
  if(arg_CUDA AND NOT TARGET opsmith::cuda)
    message(FATAL_ERROR "${name} asks for CUDA, but this opsmith was built without it")
  endif()
  if(arg_CUDA AND NOT CMAKE_CUDA_COMPILER_LOADED)
    message(FATAL_ERROR "${name} asks for CUDA, so call enable_language(CUDA) first")
  endif()

  get_filename_component(schema "${arg_SCHEMA}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}-generated")
  set(generated ops.h kernels.h library.cpp ops_0.cpp cpu_0.cpp)
  if(arg_CUDA)
    list(APPEND generated cuda_0.cu cuda_table.cpp)
  endif()
  list(TRANSFORM generated PREPEND "${folder}/")

  # The generator leaves unchanged files alone, so only a stamp can show that it has run. The core
  # stands for the generator's version.
  get_target_property(core opsmith::opsmith IMPORTED_LOCATION)
  add_custom_command(
    OUTPUT "${folder}/stamp"
    BYPRODUCTS ${generated}
    COMMAND "${OPSMITH_COMMAND}" gen "${schema}" -o "${folder}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}/stamp"
    DEPENDS "${schema}" "${core}"
    COMMENT "Generating the ops of ${arg_SCHEMA}"
    VERBATIM)

  set(kind SHARED)
  if(arg_STATIC)
    set(kind STATIC)
  endif()
  add_library(${name} ${kind} "${folder}/stamp" ${generated} ${arg_SOURCES})
  set_target_properties(
    ${name} PROPERTIES CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden
                       VISIBILITY_INLINES_HIDDEN ON POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${name} PUBLIC opsmith::opsmith)
  if(arg_CUDA)
    # The plug-in and the library must share one CUDA runtime.
    find_package(CUDAToolkit REQUIRED)
    set_target_properties(${name} PROPERTIES CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Shared)
    target_link_libraries(${name} PRIVATE opsmith::cuda CUDA::cudart)
  endif()
endfunction()
