# Debian has no static form of several of our libraries, so the one file carries the shared ones.
target_link_options(ganglion PRIVATE -Wl,--as-needed,--no-undefined,-Bsymbolic-functions
  -Wl,-rpath-link,${CMAKE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}
  -Wl,-rpath-link,${CMAKE_SYSROOT}/lib/${CMAKE_LIBRARY_ARCHITECTURE})

set(gather ${CMAKE_CURRENT_SOURCE_DIR}/gather.sh)
set(cargo ${CMAKE_CURRENT_BINARY_DIR}/cargo.o)
set(notices ${CMAKE_CURRENT_BINARY_DIR}/third-party-notices)
add_custom_command(OUTPUT ${cargo} ${notices} DEPENDS ganglion ${gather}
  COMMAND ${gather} $<TARGET_FILE:ganglion> ${CMAKE_SYSROOT} ${CMAKE_LIBRARY_ARCHITECTURE} ${cargo}
    ${notices}
  VERBATIM)

add_executable(ganglion_launcher launcher.cpp ${cargo})
target_link_libraries(ganglion_launcher PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(ganglion_launcher PROPERTIES OUTPUT_NAME ganglion
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/self-contained)
install(FILES ${notices} TYPE DOC COMPONENT program)
