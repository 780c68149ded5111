ganglion_tests(cli test_packets nlohmann_json::nlohmann_json)
add_dependencies(cli_test ganglion)
