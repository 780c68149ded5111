# Most of a small file's build goes to its headers, so a folder is compiled as one file. CMake keeps
# apart any source that has options of its own.
function(ganglion_unite target)
  if(NOT GANGLION_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    if(GANGLION_APART AND source MATCHES "${GANGLION_APART}")
      continue()
    endif()
    get_filename_component(folder ${source} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    if(GANGLION_SANITIZE AND folder IN_LIST GANGLION_PER_PACKET_FOLDERS)
      set_source_files_properties(
        ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx
        PROPERTIES COMPILE_OPTIONS -O1)
    endif()
  endforeach()
endfunction()

# A room is one folder of src/, built from every source file below it.
function(ganglion_room name)
  cmake_parse_arguments(ROOM "" "" "USES;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(ganglion_${name} STATIC ${sources})
  target_include_directories(ganglion_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_link_libraries(ganglion_${name} PUBLIC ${ROOM_USES} PRIVATE ${ROOM_PRIVATE})
  ganglion_unite(ganglion_${name})
endfunction()

# Takes sources out of a room.
function(ganglion_leave_out name)
  get_target_property(sources ganglion_${name} SOURCES)
  list(REMOVE_ITEM sources ${ARGN})
  set_property(TARGET ganglion_${name} PROPERTY SOURCES ${sources})
endfunction()

# One test program from every source file in the current folder.
function(ganglion_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE test_support GTest::gtest_main ${ARGN})
  # Parsing GoogleTest dominates the build of a small test file, and optimising it gains nothing.
  target_precompile_headers(${name}_test REUSE_FROM test_support)
  target_compile_options(${name}_test PRIVATE -O0)
  ganglion_unite(${name}_test)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 900)
endfunction()

# One libFuzzer program for each file in the current folder's fuzz/.
function(ganglion_fuzzers)
  file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    if(GANGLION_FUZZ)
      add_executable(${name} ${source})
      target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
      # Listed for clang-tidy, so that a target cannot rot unnoticed.
      add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
    endif()
    target_link_libraries(${name} PRIVATE ${ARGN})
  endforeach()
endfunction()
