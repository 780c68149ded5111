#include "models/hub/checksum.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <array>

namespace ganglion::models {
namespace {

// Empty, which matches no checksum, if OpenSSL fails.
std::string digest(const EVP_MD* algorithm, const std::string& prefix,
                   std::span<const uint8_t> bytes) {
  std::array<uint8_t, EVP_MAX_MD_SIZE> sum{};
  unsigned length = 0;
  EVP_MD_CTX* context = EVP_MD_CTX_new();
  const bool done = context != nullptr && EVP_DigestInit_ex(context, algorithm, nullptr) == 1 &&
                    EVP_DigestUpdate(context, prefix.data(), prefix.size()) == 1 &&
                    EVP_DigestUpdate(context, bytes.data(), bytes.size()) == 1 &&
                    EVP_DigestFinal_ex(context, sum.data(), &length) == 1;
  EVP_MD_CTX_free(context);
  std::string hex;
  for (unsigned i = 0; done && i < length; ++i) hex += fmt::format("{:02x}", sum[i]);
  return hex;
}

}  // namespace

std::string sha256(std::span<const uint8_t> bytes) { return digest(EVP_sha256(), "", bytes); }

std::string git_blob_id(std::span<const uint8_t> bytes) {
  return digest(EVP_sha1(), fmt::format("blob {}", bytes.size()) + '\0', bytes);
}

}  // namespace ganglion::models
