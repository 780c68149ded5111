#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace ganglion::models {

// In lowercase hexadecimal. The hub lists the first for large files and the second for the rest.
std::string sha256(std::span<const uint8_t> bytes);
std::string git_blob_id(std::span<const uint8_t> bytes);

}  // namespace ganglion::models
