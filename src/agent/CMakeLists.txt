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

# All held-out notes as one text: "## JOB SPLIT" starts a set, and "# NAME" a family of wording.
set(joined ${CMAKE_CURRENT_BINARY_DIR}/held_out.tsv)
set(text "")
foreach(job attacks congestion faults episodes)
  string(REPLACE attacks . folder ${job})
  foreach(split validation final)
    file(GLOB families CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/training/notes/${folder}/${split}/*.tsv)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${families})
    string(APPEND text "\n## ${job} ${split}\n")
    foreach(family ${families})
      get_filename_component(name ${family} NAME_WE)
      file(READ ${family} notes)
      string(APPEND text "# ${name}\n${notes}\n")
    endforeach()
  endforeach()
endforeach()
file(WRITE ${joined} "${text}")
ganglion_embed(evaluate/labelled_notes.cpp GANGLION_HELD_OUT_NOTES ${joined})
