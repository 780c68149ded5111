ganglion_tests(llm ganglion_llm)
ganglion_fuzzers(ganglion_llm)

# The program that the Python comparisons in tests/oracles drive.
add_executable(engine_probe ../oracles/engine_probe.cpp)
target_link_libraries(engine_probe PRIVATE ganglion_llm)
