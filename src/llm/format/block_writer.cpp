#include "llm/format/block_writer.h"

namespace ganglion::llm {
namespace {

void write_nibbles(const StoredGroup& group, int centre, uint8_t* out) {
  for (size_t i = 0; i < 16; ++i) {
    out[i] = ((group.codes[i] + centre) & 15) | ((group.codes[i + 16] + centre) & 15) << 4;
  }
}

void write_q5_0(const StoredGroup& group, uint8_t* block) {
  uint32_t fifth_bits = 0;
  for (size_t i = 0; i < kGroup; ++i) fifth_bits |= uint32_t{group.codes[i] >= 0} << i;
  store(block + 2, fifth_bits);
  write_nibbles(group, 16, block + 6);
}

void add_q4_k(const StoredGroup& group, size_t part, uint8_t* block) {
  uint8_t* packed = block + 4 + part % 4;
  for (size_t i = 0; i < 2; ++i) {
    const auto factor = static_cast<uint8_t>(group.factors[i]);
    packed[4 * i] |= part < 4 ? factor : factor >> 4 << 6;
    if (part >= 4) packed[8] |= (factor & 15) << (4 * i);
  }
  uint8_t* nibbles = block + 16 + part / 2 * kGroup;
  for (size_t i = 0; i < kGroup; ++i) nibbles[i] |= (group.codes[i] + 8) << (part % 2 * 4);
}

void add_q6_k(const StoredGroup& group, size_t part, uint8_t* block) {
  store(block + 192 + 2 * part, group.factors);
  uint8_t* low = block + part / 4 * 64 + part % 2 * kGroup;
  uint8_t* high = block + 128 + part / 4 * kGroup;
  for (size_t i = 0; i < kGroup; ++i) {
    const int code = group.codes[i] + 32;
    low[i] |= (code & 15) << (part % 4 / 2 * 4);
    high[i] |= code >> 4 << (part % 4 * 2);
  }
}

}  // namespace

void write_block(TensorType type, std::span<const StoredGroup> groups, uint8_t* block) {
  const StoredGroup& first = groups.front();
  if (groups.size() > 1) std::memset(block, 0, info(type).block_bytes);
  store(type == TensorType::kQ6_K ? block + 208 : block, first.scale);
  switch (type) {
    case TensorType::kQ4_0:
      return write_nibbles(first, 8, block + 2);
    case TensorType::kQ5_0:
      return write_q5_0(first, block);
    case TensorType::kQ4_K:
      store(block + 2, first.min_scale);
      for (size_t part = 0; part < groups.size(); ++part) add_q4_k(groups[part], part, block);
      return;
    case TensorType::kQ6_K:
      for (size_t part = 0; part < groups.size(); ++part) add_q6_k(groups[part], part, block);
      return;
    default:
      return store(block + 2, first.codes);
  }
}

}  // namespace ganglion::llm
