#include "llm/cache/kv_cache.h"

#include <algorithm>

#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

template <typename Cell>
using Strip = std::array<Cell, kStripLanes>;

// Returns the scale.
float round_to_bytes(const float* values, size_t count, Strip<int8_t>& codes) {
  int32_t most = 0;  // Compared as integers, so that a NaN wins and reaches the output.
  for (size_t i = 0; i < count; ++i)
    most = std::max(most, std::bit_cast<int32_t>(values[i]) & INT32_MAX);
  const auto largest = std::bit_cast<float>(most);
  const float inverse = 127 / std::max(largest, 1e-30F);
  // Floats of this size are whole numbers, so the addition rounds, and the low bits are the code.
  constexpr float kRounder = 0x1.8p23F;
  for (size_t i = 0; i < count; ++i)
    codes[i] = static_cast<int8_t>(std::bit_cast<int32_t>(values[i] * inverse + kRounder));
  return largest / 127;
}

template <typename Cell>
void place(const PageLayout& layout, uint8_t* page, size_t offset, size_t dimension,
           const Strip<Cell>& key, const Strip<Cell>& value) {
  uint8_t* keys = page + layout.key(offset, dimension) * sizeof(Cell);
  for (size_t i = 0; i < kStripLanes; ++i) store(keys + i * sizeof(Strip<Cell>), key[i]);
  store(page + layout.half() + PageLayout::value(offset, dimension) * sizeof(Cell), value);
}

}  // namespace

KvCache::KvCache(const Shape& shape, size_t layers, bool has_bytes, const KernelSet& kernels)
    : kernels_(kernels),
      layers_(layers),
      heads_(shape.kv_heads),
      head_width_(shape.head_width),
      layout_{round_up(shape.head_width, kStripLanes), has_bytes} {}

Status KvCache::reserve(size_t blocks) {
  GANGLION_ASSIGN(memory_, PageBuffer::allocate(blocks * block_bytes(), PageBuffer::Pages::kHuge));
  return {};
}

void KvCache::store(uint8_t* page, size_t offset, const float* key, const float* value) const {
  for (size_t start = 0; start < head_width_; start += kStripLanes) {
    const size_t count = std::min(kStripLanes, head_width_ - start);
    if (layout_.has_bytes) {
      Strip<int8_t> keys{};
      Strip<int8_t> values{};
      uint8_t* scale = page + layout_.scale(offset, start);
      llm::store(scale, round_to_bytes(key + start, count, keys));
      llm::store(scale + layout_.half(), round_to_bytes(value + start, count, values));
      place(layout_, page, offset, start, keys, values);
    } else {
      Strip<uint16_t> keys{};
      Strip<uint16_t> values{};
      kernels_.to_half(key + start, count, keys.data());
      kernels_.to_half(value + start, count, values.data());
      place(layout_, page, offset, start, keys, values);
    }
  }
}

void KvCache::copy(Block from, Block to) const {
  std::memcpy(page(to, 0, 0), page(from, 0, 0), block_bytes());
}

}  // namespace ganglion::llm
