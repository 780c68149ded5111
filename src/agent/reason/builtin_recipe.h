#pragma once

#include <cstdint>
#include <span>

namespace ganglion::agent {

// models/decision.gguf, which turns the default model into the decision model.
std::span<const uint8_t> builtin_recipe();

}  // namespace ganglion::agent
