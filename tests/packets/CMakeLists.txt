add_library(test_packets STATIC exports.cpp packets.cpp lab.cpp)
target_include_directories(test_packets PUBLIC ..)
target_link_libraries(test_packets PUBLIC ganglion_nic PRIVATE PkgConfig::pcap GTest::gtest)
set_source_files_properties(lab.cpp PROPERTIES COMPILE_OPTIONS -O0)
