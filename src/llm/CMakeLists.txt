ganglion_room(llm USES ganglion_base PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc
  nlohmann_json::nlohmann_json)

# These files' plain loops rely on the vectoriser.
file(GLOB vectorised CONFIGURE_DEPENDS kernels/*.cpp kernels/*/*.cpp format/grid_search.cpp
  format/tensor_type.cpp transformer/*.cpp cache/kv_cache.cpp logits.cpp)
set_source_files_properties(${vectorised} PROPERTIES COMPILE_OPTIONS "${GANGLION_KERNEL_OPTIONS}")
