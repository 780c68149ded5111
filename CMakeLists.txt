cmake_minimum_required(VERSION 3.22)
project(ganglion VERSION 0.1.0 LANGUAGES CXX)

option(GANGLION_TESTS "Build the tests" ON)
option(GANGLION_DPDK "Build the DPDK ports, if DPDK is found" ON)
option(GANGLION_SANITIZE "Build with ASan and UBSan" OFF)
option(GANGLION_WERROR "Treat compiler warnings as errors" OFF)
option(GANGLION_UNITY "Compile each folder as one file" ON)
set(GANGLION_APART "" CACHE STRING "A regular expression for sources to compile alone, as while editing them")
option(GANGLION_FUZZ "Build the fuzz targets (needs Clang)" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Rooms.cmake)

foreach(room base llm models nic rules agent serve study cli)
  add_subdirectory(src/${room})
endforeach()

if(GANGLION_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
