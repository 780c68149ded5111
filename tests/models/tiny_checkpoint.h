#pragma once

#include <map>
#include <span>
#include <string>

#include "support/helpers.h"

namespace ganglion::models {

using Files = std::map<std::string, std::string>;  // Content by name.

// A one-layer llama, 32 wide, as transformers would save it. Row r of each matrix is filled with
// r / 64, which shows where conversion moved it.
Files tiny_checkpoint();
std::string safetensors_file(const std::string& header, const std::string& data);
// Replaces the first `from`, which must be there.
std::string replaced(std::string text, const std::string& from, const std::string& to);
// Paths of the regular files below a folder, relative to it and sorted.
std::vector<std::string> files_below(const std::string& folder);

inline std::span<const uint8_t> bytes_of(const std::string& text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace ganglion::models
