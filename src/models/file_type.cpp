#include "models/file_type.h"

#include "base/text.h"
#include "llm/transformer/projection.h"

namespace ganglion::models {
namespace {

using enum llm::TensorType;

constexpr std::array<FileType, 7> kFileTypes{{{"q8_0", 7, kQ8_0, kQ8_0},
                                              {"q5_0", 8, kQ5_0, kQ8_0},
                                              {"q4_0", 2, kQ4_0, kQ8_0},
                                              {"q4_k_m", 15, kQ4_K, kQ6_K},
                                              {"f16", 1, kF16, kF16},
                                              {"bf16", 32, kBF16, kBF16},
                                              {"f32", 0, kF32, kF32}}};

// As in llama.cpp: the first and last eighth of the layers, and every third between.
bool gets_more_bits(size_t layer, size_t layers) {
  return layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
}

}  // namespace

Result<FileType> FileType::named(std::string_view tag) {
  for (const FileType& type : kFileTypes) {
    if (type.tag == ascii_lowercase(tag)) return type;
  }
  return failure(Code::kUnsupported,
                 "cannot convert to {} (only q8_0, q5_0, q4_0, q4_k_m, f16, bf16 and f32)", tag);
}

llm::TensorType FileType::of_projection(size_t projection, size_t layer, size_t layers) const {
  const bool sensitive = projection == llm::kValue || projection == llm::kDown;
  return usual == kQ4_K && sensitive && gets_more_bits(layer, layers) ? kQ6_K : usual;
}

llm::TensorType type_that_fits(llm::TensorType type, size_t columns) {
  if (columns % llm::info(type).block_values == 0) return type;
  return type_that_fits(type == kQ4_K ? kQ5_0 : type == kQ6_K ? kQ8_0 : kF16, columns);
}

}  // namespace ganglion::models
