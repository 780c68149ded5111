#include "agent/reason/builtin_adapter.h"

asm("/* " GANGLION_ADAPTER_HASH
    " */\n"
    ".pushsection .rodata\n"
    ".global ganglion_adapter_begin, ganglion_adapter_end\n"
    ".hidden ganglion_adapter_begin, ganglion_adapter_end\n"
    "ganglion_adapter_begin:\n"
    ".incbin \"" GANGLION_ADAPTER_PATH
    "\"\n"
    "ganglion_adapter_end:\n"
    ".popsection\n");

extern "C" const uint8_t ganglion_adapter_begin[];
extern "C" const uint8_t ganglion_adapter_end[];

namespace ganglion::agent {

std::span<const uint8_t> builtin_adapter() {
  return {ganglion_adapter_begin, reinterpret_cast<uintptr_t>(ganglion_adapter_end) -
                                      reinterpret_cast<uintptr_t>(ganglion_adapter_begin)};
}

}  // namespace ganglion::agent
