# Builds the example with CMake, as a project of its own.
cmake_minimum_required(VERSION 3.21)
project(demo CXX)

option(DEMO_CUDA "Add the CUDA kernels" OFF)

find_package(opsmith 0.1 REQUIRED)
if(DEMO_CUDA)
  enable_language(CUDA)
  opsmith_add_library(demo SCHEMA ops.yaml SOURCES blur.cpp blur.cu CUDA)
else()
  opsmith_add_library(demo SCHEMA ops.yaml SOURCES blur.cpp)
endif()

add_executable(main main.cpp)
target_link_libraries(main PRIVATE demo)
