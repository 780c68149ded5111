#pragma once

#include <cstdint>
#include <span>

// Defines name(), which returns the bytes of a file that the assembler reads at build time. `file`
// is a definition from CMake's ganglion_embed(). Use it outside any namespace.
#define GANGLION_EMBED(name, file)                            \
  extern "C" const uint8_t ganglion_##name##_begin[];         \
  extern "C" const uint64_t ganglion_##name##_size;           \
  static std::span<const uint8_t> name() {                    \
    return {ganglion_##name##_begin, ganglion_##name##_size}; \
  }                                                           \
  asm(".pushsection .rodata\n"                                \
      ".global ganglion_" #name "_begin, ganglion_" #name     \
      "_size\n"                                               \
      ".hidden ganglion_" #name "_begin, ganglion_" #name     \
      "_size\n"                                               \
      "ganglion_" #name                                       \
      "_begin:\n"                                             \
      ".incbin " file                                         \
      "\n"                                                    \
      "1: .balign 8\n"                                        \
      "ganglion_" #name "_size: .quad 1b - ganglion_" #name   \
      "_begin\n"                                              \
      ".popsection")
