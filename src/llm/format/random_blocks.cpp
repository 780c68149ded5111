#include "llm/format/random_blocks.h"

#include <array>

#include "llm/format/half.h"
#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

void set_scale(TensorType type, float value, uint8_t* block) {
  const auto scale_and_minimum = [&](float scale, float minimum) {
    store(block, std::array{float_to_half(scale), float_to_half(minimum)});
  };
  switch (type) {
    case TensorType::kF32:
      return store(block, value);
    case TensorType::kF16:
      return store(block, float_to_half(value));
    case TensorType::kBF16:
      return store(block, float_to_bfloat(value));
    case TensorType::kQ8_0:
      return store(block, float_to_half(value / 128));
    case TensorType::kQ4_0:
    case TensorType::kQ5_0:
      return store(block, float_to_half(value / 16));
    case TensorType::kQ4_1:
    case TensorType::kQ5_1:
      return scale_and_minimum(value / 20, -value / 2);
    case TensorType::kQ5_K:
      return scale_and_minimum(value / 1024, value / 68);
    case TensorType::kQ4_K:
      return scale_and_minimum(value / 512, value / 68);
    case TensorType::kQ6_K:
      return store(block + 208, float_to_half(value / 2048));
  }
}

}  // namespace

void fill_random_blocks(TensorType type, float size, Random& random, std::span<uint8_t> bytes) {
  size_t done = 0;
  for (; done + sizeof(uint64_t) <= bytes.size(); done += sizeof(uint64_t))
    store(&bytes[done], random.next());
  for (; done < bytes.size(); ++done) bytes[done] = random.next();
  for (size_t start = 0; start < bytes.size(); start += info(type).block_bytes)
    set_scale(type, size * static_cast<float>(2 * random.unit() - 1), &bytes[start]);
}

}  // namespace ganglion::llm
