ganglion_room(serve USES ganglion_agent ganglion_models PRIVATE Boost::headers OpenSSL::SSL)
target_compile_definitions(ganglion_serve PRIVATE GANGLION_VERSION="${PROJECT_VERSION}")

set(openapi ${PROJECT_SOURCE_DIR}/docs/openapi.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${openapi})
ganglion_embed(api/operations.cpp GANGLION_OPENAPI ${openapi})

file(GLOB page_files CONFIGURE_DEPENDS dashboard/page/*.html dashboard/page/*.css dashboard/page/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(file ${page_files})
  get_filename_component(name ${file} NAME)
  string(MAKE_C_IDENTIFIER ${name} name)
  string(TOUPPER ${name} name)
  ganglion_embed(dashboard/sources.cpp GANGLION_${name} ${file})
endforeach()

# A request spends microseconds in these, so a quicker build is worth more.
if(NOT GANGLION_UNITY)
  file(GLOB unhurried CONFIGURE_DEPENDS api/*.cpp http/*.cpp operate/*.cpp)
  set_source_files_properties(${unhurried} PROPERTIES COMPILE_OPTIONS "${GANGLION_COLD_OPTIONS}")
endif()

# Builds `source` if its library was found, and else `stand_in`, which says that it was not. The
# options keep the library's headers out of the folder's united file.
function(ganglion_optional library is_wanted source stand_in)
  if(is_wanted AND ${library}_FOUND)
    set_source_files_properties(${source} PROPERTIES
      COMPILE_OPTIONS "${${library}_CFLAGS};${GANGLION_COLD_OPTIONS}")
    ganglion_leave_out(serve ${CMAKE_CURRENT_SOURCE_DIR}/${stand_in})
    target_link_libraries(ganglion_serve PRIVATE ${ARGN})
  else()
    ganglion_leave_out(serve ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  endif()
endfunction()
ganglion_optional(fabric ${GANGLION_FABRIC} rdma/fabric.cpp rdma/no_fabric.cpp ${CMAKE_DL_LIBS})
ganglion_optional(nats ${GANGLION_NATS} fleet/nats.cpp fleet/no_nats.cpp ${nats_LINK_LIBRARIES})

# For programs that only ask a server: datagram/client.h.
file(GLOB client_sources CONFIGURE_DEPENDS datagram/client.cpp datagram/protocol/*.cpp)
add_library(ganglion_client STATIC ${client_sources})
target_link_libraries(ganglion_client PUBLIC ganglion_base PRIVATE OpenSSL::Crypto)
ganglion_leave_out(serve ${client_sources})
target_link_libraries(ganglion_serve PUBLIC ganglion_client)
