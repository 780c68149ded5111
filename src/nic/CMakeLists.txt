ganglion_room(nic USES ganglion_base PRIVATE ZLIB::ZLIB PkgConfig::bpf PkgConfig::mnl)

file(GLOB dpdk_sources CONFIGURE_DEPENDS port/dpdk/*.cpp)
if(GANGLION_DPDK AND dpdk_FOUND)
  # DPDK's flags choose an instruction set, so no other file gets them.
  list(TRANSFORM dpdk_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE dpdk_headers)
  set_source_files_properties(${dpdk_sources} PROPERTIES
    COMPILE_OPTIONS "${dpdk_headers};${dpdk_CFLAGS_OTHER}")
  set_source_files_properties(port/port.cpp PROPERTIES COMPILE_DEFINITIONS GANGLION_HAS_DPDK)
  target_link_libraries(ganglion_nic PRIVATE -Wl,--as-needed ${dpdk_LINK_LIBRARIES})
else()
  ganglion_leave_out(nic ${dpdk_sources})
endif()
