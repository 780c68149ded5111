file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ganglion ${sources})
target_compile_definitions(ganglion PRIVATE GANGLION_VERSION="${PROJECT_VERSION}")
target_link_libraries(ganglion PRIVATE ganglion_serve ganglion_study CLI11::CLI11
  nlohmann_json::nlohmann_json)
target_compile_options(ganglion PRIVATE ${GANGLION_COLD_OPTIONS})
ganglion_unite(ganglion)
