ganglion_room(llm USES ganglion_base PRIVATE PkgConfig::pcre2 PkgConfig::utf8proc
  nlohmann_json::nlohmann_json)

# These files' plain loops rely on the vectoriser.
file(GLOB vectorised CONFIGURE_DEPENDS kernels/*.cpp kernels/*/*.cpp format/grid_search.cpp
  format/tensor_type.cpp transformer/*.cpp cache/kv_cache.cpp logits.cpp)
set_source_files_properties(${vectorised} PROPERTIES COMPILE_OPTIONS "${GANGLION_KERNEL_OPTIONS}")

# UBSan's checks of each pointer make unrolled loops take minutes to compile. ASan still sees each access.
if(GANGLION_SANITIZE OR GANGLION_FUZZ)
  file(GLOB unrolled CONFIGURE_DEPENDS kernels/*/*.cpp)
  set_property(SOURCE ${unrolled} APPEND PROPERTY COMPILE_OPTIONS
    -O2 -fno-sanitize=pointer-overflow,alignment,null,object-size,vptr)
endif()
