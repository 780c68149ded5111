ganglion_tests(cli test_packets test_models ganglion_models nlohmann_json::nlohmann_json)
add_dependencies(cli_test ganglion)
