# The kernels and their tests as a project of their own, which needs no library built for Arm.
cmake_minimum_required(VERSION 3.22)
project(ganglion_arm_tests LANGUAGES CXX)

get_filename_component(root ../.. ABSOLUTE)
include(${root}/cmake/Toolchain.cmake)
set(GTEST_SOURCE /usr/src/googletest/googletest CACHE PATH "GoogleTest's source folder")

file(GLOB kernels CONFIGURE_DEPENDS ${root}/src/llm/kernels/*.cpp ${root}/src/llm/kernels/*/*.cpp)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${GANGLION_KERNEL_OPTIONS}")
set(others ${root}/src/base/status.cpp ${root}/src/llm/format/tensor_type.cpp
  ${root}/src/llm/format/random_blocks.cpp
  ${root}/tests/llm/kernels_test.cpp ${GTEST_SOURCE}/src/gtest-all.cc
  ${GTEST_SOURCE}/src/gtest_main.cc)
set_source_files_properties(${others} PROPERTIES COMPILE_OPTIONS -O0)

add_executable(kernels_test ${kernels} ${others})
target_include_directories(kernels_test PRIVATE ${root}/src)
target_include_directories(kernels_test SYSTEM PRIVATE ${GTEST_SOURCE} ${GTEST_SOURCE}/include)
target_compile_definitions(kernels_test PRIVATE FMT_HEADER_ONLY)
