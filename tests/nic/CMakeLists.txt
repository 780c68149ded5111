ganglion_tests(nic test_packets ZLIB::ZLIB)
ganglion_fuzzers(ganglion_nic)
