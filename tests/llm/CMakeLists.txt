# Small random models, which other rooms' tests use too.
add_library(test_models STATIC tiny/tiny_model.cpp)
target_include_directories(test_models PUBLIC tiny)
target_link_libraries(test_models PUBLIC ganglion_llm test_support)
target_precompile_headers(test_models REUSE_FROM test_support)
target_compile_options(test_models PRIVATE -O0)

ganglion_tests(llm test_models nlohmann_json::nlohmann_json)
ganglion_fuzzers(ganglion_llm)

# The program that the Python comparisons in tests/oracles drive.
add_executable(engine_probe EXCLUDE_FROM_ALL ../oracles/engine_probe.cpp)
target_link_libraries(engine_probe PRIVATE ganglion_llm)
