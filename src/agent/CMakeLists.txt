pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
ganglion_room(agent USES ganglion_nic ganglion_rules ganglion_llm PRIVATE PkgConfig::sqlite)

# These run a few times a second, so a quicker build is worth more.
if(NOT GANGLION_UNITY)
  file(GLOB unhurried CONFIGURE_DEPENDS live/*.cpp memory/*.cpp)
  set_source_files_properties(${unhurried} PROPERTIES COMPILE_OPTIONS "${GANGLION_COLD_OPTIONS}")
endif()

# For GANGLION_EMBED. The hash makes both Ninja and a compiler cache notice new content.
function(ganglion_embed source definition file)
  file(SHA256 ${file} hash)
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS
    "${definition}=\"\\\"${file}\\\" /* ${hash} */\"")
endfunction()

set(recipe ${PROJECT_SOURCE_DIR}/models/decision.gguf)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recipe})
ganglion_embed(reason/builtin_recipe.cpp GANGLION_RECIPE ${recipe})

foreach(split validation final)
  file(GLOB families CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/training/notes/${split}/*.tsv)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${families})
  set(joined ${CMAKE_CURRENT_BINARY_DIR}/${split}.tsv)
  file(WRITE ${joined} "")
  foreach(family ${families})
    get_filename_component(name ${family} NAME_WE)
    file(READ ${family} notes)
    file(APPEND ${joined} "# ${name}\n${notes}\n")
  endforeach()
  string(TOUPPER GANGLION_${split}_NOTES definition)
  ganglion_embed(evaluate/labelled_notes.cpp ${definition} ${joined})
endforeach()
