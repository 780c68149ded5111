#include "llm/format/gguf_writer.h"

#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

constexpr ValueType type_of(bool) { return ValueType::kBool; }
constexpr ValueType type_of(uint32_t) { return ValueType::kU32; }
constexpr ValueType type_of(int32_t) { return ValueType::kI32; }
constexpr ValueType type_of(uint64_t) { return ValueType::kU64; }
constexpr ValueType type_of(int64_t) { return ValueType::kI64; }
constexpr ValueType type_of(float) { return ValueType::kF32; }
constexpr ValueType type_of(double) { return ValueType::kF64; }
ValueType type_of(const std::string&) { return ValueType::kString; }

struct Header {
  std::string bytes;

  template <typename T>
  void put(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void put(ValueType type) { put(static_cast<uint32_t>(type)); }
  void put(const std::string& text) {
    put<uint64_t>(text.size());
    bytes += text;
  }

  template <typename T>
  void put_value(const T& value) {
    put(type_of(value));
    put(value);
  }
  template <typename T>
  void put_value(const std::vector<T>& elements) {
    put(ValueType::kArray);
    put(type_of(T()));
    put<uint64_t>(elements.size());
    for (const T& element : elements) put(element);
  }
  void put_value(std::monostate) { put_value(std::vector<uint32_t>()); }
};

size_t size_of(const TensorSource& tensor) {
  return tensor.rows * byte_size(tensor.type, tensor.columns);
}

}  // namespace

Status write_gguf(const Metadata& metadata, std::span<const TensorSource> tensors,
                  const ByteSink& sink) {
  Header header;
  header.put(kGgufMagic);
  header.put<uint32_t>(3);
  header.put<uint64_t>(tensors.size());
  header.put<uint64_t>(metadata.entries().size());
  for (const auto& entry : metadata.entries()) {
    header.put(entry.first);
    std::visit([&](const auto& value) { header.put_value(value); }, entry.second);
  }
  uint64_t offset = 0;
  for (const TensorSource& tensor : tensors) {
    header.put(tensor.name);
    header.put<uint32_t>(tensor.rows == 1 ? 1 : 2);
    header.put<uint64_t>(tensor.columns);
    if (tensor.rows != 1) header.put<uint64_t>(tensor.rows);
    header.put(static_cast<uint32_t>(tensor.type));
    header.put(offset);
    offset += round_up(size_of(tensor), kGgufAlignment);
  }
  std::vector<uint8_t> buffer(header.bytes.begin(), header.bytes.end());
  buffer.resize(round_up(buffer.size(), kGgufAlignment));
  GANGLION_TRY(sink(buffer));
  for (const TensorSource& tensor : tensors) {
    buffer.assign(round_up(size_of(tensor), kGgufAlignment), 0);
    GANGLION_TRY(tensor.fill({buffer.data(), size_of(tensor)}).within("tensor " + tensor.name));
    GANGLION_TRY(sink(buffer));
  }
  return {};
}

}  // namespace ganglion::llm
