#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "llm/format/metadata.h"
#include "llm/format/tensor_type.h"

namespace ganglion::llm {

constexpr uint32_t kGgufMagic = 0x46554747;  // "GGUF"
constexpr size_t kGgufAlignment = 32;

// GGUF's numbering of metadata values.
enum class ValueType : uint8_t {
  kU8,
  kI8,
  kU16,
  kI16,
  kU32,
  kI32,
  kF32,
  kBool,
  kString,
  kArray,
  kU64,
  kI64,
  kF64,
};

// A matrix, row by row. A vector has one row; further dimensions count as more rows.
struct Tensor {
  TensorType type = TensorType::kF32;
  size_t rows = 0;
  size_t columns = 0;
  std::span<const uint8_t> bytes;

  const uint8_t* row(size_t index) const { return bytes.data() + index * byte_size(type, columns); }
  std::vector<float> to_floats() const;
};

struct Gguf {
  Metadata metadata;
  std::map<std::string, Tensor> tensors;  // They point into the parsed bytes, and never overlap.
};

// Reads versions 2 and 3, checking every count, offset and size against `bytes`.
// Limits: 65,536 keys, 65,536 tensors, and 4 million array elements in all.
Result<Gguf> parse_gguf(std::span<const uint8_t> bytes);

}  // namespace ganglion::llm
