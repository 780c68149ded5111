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

# For programs that only ask a server: datagram/client.h.
file(GLOB client_sources CONFIGURE_DEPENDS datagram/client.cpp datagram/protocol/*.cpp)
add_library(ganglion_client STATIC ${client_sources})
target_link_libraries(ganglion_client PUBLIC ganglion_base PRIVATE OpenSSL::Crypto)
ganglion_leave_out(serve ${client_sources})
target_link_libraries(ganglion_serve PUBLIC ganglion_client)
