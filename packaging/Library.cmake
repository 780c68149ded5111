# The CMake package: ganglion::engine and ganglion::client, with their headers.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/ganglion)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ganglion)

set_target_properties(ganglion_base PROPERTIES EXPORT_NAME base)
set_target_properties(ganglion_llm PROPERTIES EXPORT_NAME engine)
set_target_properties(ganglion_client PROPERTIES EXPORT_NAME client)
target_compile_features(ganglion_base INTERFACE cxx_std_20)
install(TARGETS ganglion_base ganglion_llm ganglion_client EXPORT ganglion
  INCLUDES DESTINATION ${headers})
install(EXPORT ganglion NAMESPACE ganglion:: DESTINATION ${package} FILE ganglion-targets.cmake)

install(DIRECTORY ../src/base ../src/llm DESTINATION ${headers} FILES_MATCHING PATTERN *.h)
install(DIRECTORY ../src/serve/datagram/protocol DESTINATION ${headers}/serve/datagram
  FILES_MATCHING PATTERN *.h)
install(FILES ../src/serve/datagram/client.h DESTINATION ${headers}/serve/datagram)
install(FILES ../src/nic/bytes.h DESTINATION ${headers}/nic)

write_basic_package_version_file(ganglion-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ganglion-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ganglion-config-version.cmake
  DESTINATION ${package})
