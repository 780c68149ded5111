#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "llm/format/gguf.h"
#include "llm/model.h"

namespace ganglion::llm {

// One projection's correction: y += up * (down * x). Both are F32 tiles (kernels/kernel_set.h),
// and alpha / rank is folded into `up`.
struct LowRank {
  size_t rank = 0;
  size_t inputs = 0;
  size_t outputs = 0;
  std::vector<float> down;
  std::vector<float> up;

  float down_at(size_t index, size_t input) const;
  float up_at(size_t output, size_t index) const;
};

// A LoRA adapter in llama.cpp's GGUF format. Immutable; a Session applies it as it runs, and the
// model's weights stay as they are.
class Adapter {
 public:
  static constexpr size_t kMaxRank = 64;

  // Keeps no reference to `bytes`, which need no alignment.
  static Result<std::shared_ptr<const Adapter>> parse(std::span<const uint8_t> bytes);
  static Result<std::shared_ptr<const Adapter>> load(const std::string& path);
  static Result<std::shared_ptr<const Adapter>> read(Gguf file);

  // Success if the architecture, every shape and the base fingerprint (when there is one) agree.
  Status fits(const Model& model) const;

  const Metadata& metadata() const { return metadata_; }
  // How many of the model's layers to run, if not all.
  std::optional<size_t> layers() const { return layers_; }
  // Null if the adapter leaves that projection alone.
  const LowRank* find(size_t layer, size_t projection) const;

 private:
  Status read_settings();

  Metadata metadata_;
  double alpha_ = 0;
  std::optional<size_t> layers_;
  std::optional<uint64_t> base_fingerprint_;
  std::map<std::string, LowRank> corrections_;  // By projection_name().
};

}  // namespace ganglion::llm
