#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ganglion::models {

constexpr std::string_view kManifestMediaType =
    "application/vnd.docker.distribution.manifest.v2+json";
constexpr size_t kMaxManifestBytes = 1 << 20;

// The 64 digits of "sha256:<digits>", in lowercase. They become a file name, so nothing else
// passes.
Result<std::string> digits_of_digest(std::string_view digest);

struct ManifestLayer {
  std::string kind;  // "model", "template", "system", "params", "messages", "license", "adapter"...
  std::string sha256;
  uint64_t size = 0;

  std::string digest() const { return "sha256:" + sha256; }
};

// The blobs that make up a model, in Docker's schema version 2.
struct Manifest {
  ManifestLayer config;
  std::vector<ManifestLayer> layers;

  static Result<Manifest> parse(std::string_view json);
  std::string json() const;

  // The last of that kind, or null.
  const ManifestLayer* find(std::string_view kind) const;
  // The config, and then the layers.
  std::vector<ManifestLayer> blobs() const;
};

}  // namespace ganglion::models
