ganglion_room(rules USES ganglion_nic PRIVATE CURL::libcurl PkgConfig::bpf PkgConfig::nftables)

# The XDP program, which the binary carries inside it.
find_program(GANGLION_BPF_COMPILER clang REQUIRED)
set(xdp ${CMAKE_CURRENT_SOURCE_DIR}/enforce/xdp)
set(xdp_sources ${xdp}/rules.bpf.c ${xdp}/packet.bpf.h ${xdp}/challenge.bpf.h ${xdp}/layout.h
  ${xdp}/cookie.h)
set(xdp_object ${CMAKE_CURRENT_BINARY_DIR}/rules.bpf.o)
add_custom_command(OUTPUT ${xdp_object} DEPENDS ${xdp_sources}
  COMMAND ${GANGLION_BPF_COMPILER} -target bpf -mcpu=v3 -O2 -g -fno-strict-aliasing -Wall -Wextra
    $<$<BOOL:${GANGLION_WERROR}>:-Werror>
    -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
    -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -c ${xdp}/rules.bpf.c -o ${xdp_object}
  COMMAND_EXPAND_LISTS VERBATIM)

# The hash makes a compiler cache notice a new program.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${xdp_sources})
set(hashes "")
foreach(source ${xdp_sources})
  file(MD5 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
set_source_files_properties(${xdp}/program.cpp PROPERTIES OBJECT_DEPENDS ${xdp_object}
  COMPILE_DEFINITIONS "GANGLION_XDP_OBJECT=\"\\\"${xdp_object}\\\" /* ${hashes} */\"")
