#pragma once

#include <cstdint>
#include <span>

namespace ganglion::agent {

// models/decision.gguf. It is part of the program so that it always fits the program's prompts.
std::span<const uint8_t> builtin_adapter();

}  // namespace ganglion::agent
