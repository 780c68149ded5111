# What `cmake --install` installs, as the components "program" and "development".
include(GNUInstallDirs)

if(GANGLION_SELF_CONTAINED)
  add_subdirectory(self-contained)
  set(program ganglion_launcher)
else()
  include(Library.cmake)
  set(program ganglion)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)
install(TARGETS ${program})
install(FILES ../README.md ../CONTRIBUTING.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs TYPE DOC)
install(DIRECTORY systemd/drop-ins DESTINATION ${CMAKE_INSTALL_DATADIR}/ganglion)
install(FILES grafana/ganglion.json DESTINATION ${CMAKE_INSTALL_DATADIR}/ganglion/grafana OPTIONAL)
install(FILES systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME ganglion.conf)

install(CODE "
  set(source \"${CMAKE_CURRENT_SOURCE_DIR}\")
  set(program \"${CMAKE_CROSSCOMPILING_EMULATOR};$<TARGET_FILE:${program}>\")
  set(bin \"${CMAKE_INSTALL_BINDIR}\")
  set(data \"${CMAKE_INSTALL_DATADIR}\")
  set(man \"${CMAKE_INSTALL_MANDIR}\")
  include(\"${CMAKE_CURRENT_SOURCE_DIR}/Generated.cmake\")")
