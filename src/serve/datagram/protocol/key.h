#pragma once

#include <array>
#include <span>
#include <string>

#include "base/status.h"
#include "nic/bytes.h"

namespace ganglion::datagram {

using nic::Bytes;
using Key = std::array<uint8_t, 32>;

// The file holds 64 hexadecimal digits.
Result<Key> load_key(const std::string& path);
// A new random key, in a file that only its owner can read. Never replaces a file.
Status create_key_file(const std::string& path);

// Both throw if OpenSSL fails.
void fill_randomly(std::span<uint8_t> bytes);
// HMAC-SHA-256 of the label followed by the data.
Key keyed_hash(const Key& key, std::string_view label, Bytes data = {});

// Takes the same time wherever they differ.
bool are_equal(Bytes a, Bytes b);

}  // namespace ganglion::datagram
