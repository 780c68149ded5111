#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ganglion::models {

// In lowercase hexadecimal. The hub lists the first for large files and the second for the rest.
std::string sha256(std::span<const uint8_t> bytes);
std::string git_blob_id(std::span<const uint8_t> bytes);

inline std::span<const uint8_t> as_byte_span(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace ganglion::models
