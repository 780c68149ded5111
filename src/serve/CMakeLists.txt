ganglion_room(serve USES ganglion_agent ganglion_models PRIVATE Boost::headers OpenSSL::SSL)
target_compile_definitions(ganglion_serve PRIVATE GANGLION_VERSION="${PROJECT_VERSION}")
