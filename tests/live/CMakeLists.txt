ganglion_tests(live ganglion_serve test_packets)
target_compile_definitions(live_test PRIVATE LIVE_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
ganglion_fuzzers(ganglion_serve)
