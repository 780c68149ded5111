file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ganglion ${sources})
target_compile_definitions(ganglion PRIVATE GANGLION_VERSION="${PROJECT_VERSION}")
target_link_libraries(ganglion PRIVATE ganglion_base CLI11::CLI11 nlohmann_json::nlohmann_json
  $<TARGET_NAME_IF_EXISTS:ganglion_llm> $<TARGET_NAME_IF_EXISTS:ganglion_models> $<TARGET_NAME_IF_EXISTS:ganglion_agent>)
# Nothing here is hot, and optimising the option and JSON libraries doubles the build time.
target_compile_options(ganglion PRIVATE -O0)
