ganglion_room(study USES ganglion_models)
target_compile_options(ganglion_study PRIVATE ${GANGLION_COLD_OPTIONS})
