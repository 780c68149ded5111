ganglion_room(agent USES ganglion_nic ganglion_rules ganglion_llm)

# The hash makes both Ninja and a compiler cache notice a new adapter.
set(adapter ${PROJECT_SOURCE_DIR}/models/decision.gguf)
file(SHA256 ${adapter} adapter_hash)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${adapter})
set_source_files_properties(reason/builtin_adapter.cpp PROPERTIES COMPILE_DEFINITIONS
  "GANGLION_ADAPTER_PATH=\"${adapter}\";GANGLION_ADAPTER_HASH=\"${adapter_hash}\"")
