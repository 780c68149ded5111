include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC ganglion_base GTest::gtest)
target_precompile_headers(test_support PRIVATE <gtest/gtest.h>)
target_compile_options(test_support PRIVATE -O0)

foreach(room base llm models packets nic rules agent troubleshoot steer defend serve datagram live remote study cli)
  add_subdirectory(${room})
endforeach()
