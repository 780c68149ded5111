#include "serve/datagram/protocol/key.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <stdexcept>
#include <vector>

#include "base/atomic_file.h"
#include "base/file.h"

namespace ganglion::datagram {

Result<Key> load_key(const std::string& path) {
  GANGLION_ASSIGN(const std::string digits, read_secret(path));
  Key key{};
  size_t size = 0;
  if (OPENSSL_hexstr2buf_ex(key.data(), key.size(), &size, digits.c_str(), 0) != 1 ||
      size != key.size()) {
    return invalid("{} must hold 64 hexadecimal digits; `ganglion packets key` makes such a file",
                   path);
  }
  return key;
}

Status create_key_file(const std::string& path) {
  Key key{};
  fill_randomly(key);
  std::string text;
  for (const uint8_t byte : key) text += fmt::format("{:02x}", byte);
  text += '\n';
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.valid()) return errno_failure("cannot create " + path);
  return write_all(file, {reinterpret_cast<const uint8_t*>(text.data()), text.size()}, path);
}

void fill_randomly(std::span<uint8_t> bytes) {
  if (RAND_bytes(bytes.data(), static_cast<int>(bytes.size())) != 1) {
    throw std::runtime_error("OpenSSL has no random numbers");
  }
}

Key keyed_hash(const Key& key, std::string_view label, Bytes data) {
  std::vector<uint8_t> input(label.begin(), label.end());
  input.insert(input.end(), data.begin(), data.end());
  Key hash{};
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), input.data(), input.size(),
           hash.data(), nullptr) == nullptr) {
    throw std::runtime_error("OpenSSL has no HMAC-SHA-256");
  }
  return hash;
}

bool are_equal(Bytes a, Bytes b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace ganglion::datagram
