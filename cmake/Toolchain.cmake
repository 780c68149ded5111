set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

# Implicit fused multiply-adds would make logits depend on how a loop was unrolled.
add_compile_options(-ffp-contract=off)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(GANGLION_WERROR)
  add_compile_options(-Werror)
endif()

# The program is then a library itself, which packaging/self-contained/launcher.cpp loads.
if(GANGLION_SELF_CONTAINED)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_SKIP_RPATH ON)
  add_compile_options(-fno-semantic-interposition)
endif()

if(GANGLION_SANITIZE OR GANGLION_FUZZ)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
# Under the sanitizers, optimising pays for its time only where code runs for each packet.
set(GANGLION_PER_PACKET_FOLDERS src/nic/packet src/nic/capture src/rules src/agent/perceive
  src/agent/synthetic src/agent/twin)
if(GANGLION_FUZZ)
  add_compile_options(-Og -fsanitize=fuzzer-no-link)
endif()

# For code that is never hot. At -O0 the linker would hand its slow copies of inline functions to
# every room.
if(NOT GANGLION_SANITIZE)
  set(GANGLION_COLD_OPTIONS -O1)
endif()

# For the kernels, whose plain loops rely on the vectoriser.
set(GANGLION_KERNEL_OPTIONS -O3)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # On Arm this early pass hoists loads until registers spill, which costs a fifth of the speed.
  list(APPEND GANGLION_KERNEL_OPTIONS -fno-schedule-insns)
endif()

# In a united folder GCC takes each source file for a header.
if(GANGLION_UNITY AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-subobject-linkage)
endif()

# GCC 12 reports an impossible overlap inside std::string (its bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12")
  add_compile_options(-Wno-restrict)
endif()
