#pragma once

#include <map>

#include "base/random.h"
#include "llm/batch/batcher.h"
#include "llm/format/gguf.h"
#include "support/helpers.h"

namespace ganglion::llm {

// Weights of about `size`, in any type. K types get random bits under a sane scale.
std::vector<uint8_t> random_weights(TensorType type, size_t count, float size, Random& random);
std::vector<Token> random_tokens(size_t count, uint64_t seed);
// Overwrites a few of the first `within` bytes, often with extreme values.
std::string corrupted(std::string bytes, size_t within, Random& random);

inline std::span<const uint8_t> bytes_of(const std::string& text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// A GGUF file that a test can edit before it is written.
struct Draft {
  struct Entry {
    TensorType type;
    size_t rows;
    size_t columns;
    std::vector<uint8_t> bytes;
  };

  Metadata metadata;
  std::map<std::string, Entry> tensors;

  void add(const std::string& name, TensorType type, size_t rows, size_t columns, float size);
  std::string bytes() const;
  Result<std::shared_ptr<const Model>> load(const KernelSet* kernels = nullptr) const;
  Result<std::shared_ptr<const Adapter>> adapter() const;
};

// All 256 bytes, then "ab", "bc", "abc", " a", "aa" and "12", then <|im_start|>, <|im_end|> and
// <|im_end|>!. Its size is not a whole number of tiles.
constexpr size_t kTinyVocabulary = 265;
constexpr uint32_t kTinyWindow = 20;
constexpr Token kTinyBos = 262;
constexpr Token kTinyEos = 263;
Metadata tiny_tokenizer(const std::string& family = "smollm");

// Two layers of random weights, 64 wide, or 256 for K types.
Draft tiny_model(TensorType type = TensorType::kQ8_0, const std::string& architecture = "llama");
// Changes every projection, with an alpha of twice the rank.
Draft tiny_adapter(const Shape& shape, size_t rank);

std::vector<float> logits_of(Session& session, std::span<const Token> prompt);
// From a new session.
std::vector<float> logits_of(const std::shared_ptr<const Model>& model,
                             std::span<const Token> prompt, const SessionOptions& options = {},
                             size_t threads = 1);
float largest_difference(std::span<const float> a, std::span<const float> b);

}  // namespace ganglion::llm
