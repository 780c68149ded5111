#include "llm/format/gguf.h"

#include <algorithm>

#include "base/text.h"
#include "llm/format/layout.h"

namespace ganglion::llm {
namespace {

constexpr uint64_t kMaxEntries = 1 << 16;
constexpr uint64_t kMaxArrayElements = 4'000'000;
constexpr uint64_t kMaxNameBytes = 1024;
constexpr uint64_t kMaxTensorValues = uint64_t{1} << 40;

// After the first read past the end, every read gives zeros and overran() is true.
class Cursor {
 public:
  explicit Cursor(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  const uint8_t* take(uint64_t count) {
    overran_ = overran_ || count > bytes_.size() - offset_;
    if (overran_) return nullptr;
    offset_ += count;
    return bytes_.data() + offset_ - count;
  }
  template <typename T>
  T read() {
    if constexpr (std::is_same_v<T, std::string>) {
      const auto size = read<uint64_t>();
      const uint8_t* text = take(size);
      return text == nullptr ? T() : T(reinterpret_cast<const char*>(text), size);
    } else {
      const uint8_t* value = take(sizeof(T));
      return value == nullptr ? T() : load<T>(value);
    }
  }
  bool overran() const { return overran_; }
  size_t offset() const { return offset_; }

 private:
  std::span<const uint8_t> bytes_;
  size_t offset_ = 0;
  bool overran_ = false;
};

struct Placement {
  uint64_t offset;
  uint64_t size;
  std::map<std::string, Tensor>::iterator entry;
};

class Parser {
 public:
  explicit Parser(std::span<const uint8_t> bytes) : bytes_(bytes), in_(bytes) {}

  Result<Gguf> parse() {
    if (in_.read<uint32_t>() != kGgufMagic) return invalid("not a GGUF file");
    const Status header = read_header();
    // Checked first, because the zeros read past the end cause errors of their own.
    if (in_.overran()) return invalid("the file is truncated or corrupt: it ends in its header");
    GANGLION_TRY(header);
    GANGLION_TRY(place_tensors());
    return std::move(file_);
  }

 private:
  Status read_header() {
    const auto version = in_.read<uint32_t>();
    if (version != 2 && version != 3) {
      return failure(Code::kUnsupported, "GGUF version {} is not supported", version);
    }
    const auto tensors = in_.read<uint64_t>();
    const auto keys = in_.read<uint64_t>();
    if (tensors > kMaxEntries || keys > kMaxEntries) {
      return invalid("the header claims {} tensors and {} keys; the limit is {}", tensors, keys,
                     kMaxEntries);
    }
    for (uint64_t i = 0; i < keys; ++i) {
      GANGLION_ASSIGN(const std::string key, read_name());
      if (file_.metadata.has(key)) return invalid("key {} appears twice", key);
      auto value = read_value();
      if (!value.ok()) return value.status().within(key);
      file_.metadata.set(key, *std::move(value));
    }
    for (uint64_t i = 0; i < tensors; ++i) {
      GANGLION_ASSIGN(const std::string name, read_name());
      GANGLION_TRY(read_tensor(name).within("tensor " + name));
    }
    return {};
  }

  Result<std::string> read_name() {
    auto name = in_.read<std::string>();
    if (name.empty() || name.size() > kMaxNameBytes)
      return invalid("a name is {} bytes long", name.size());
    return name;
  }

  Result<ValueType> read_type() {
    const auto id = in_.read<uint32_t>();
    if (id > static_cast<uint32_t>(ValueType::kF64)) return invalid("unknown value type {}", id);
    return static_cast<ValueType>(id);
  }

  Result<Metadata::Value> read_value() {
    GANGLION_ASSIGN(const ValueType type, read_type());
    if (type == ValueType::kArray) return read_array();
    return read_scalar(type);
  }

  Metadata::Value read_scalar(ValueType type) {
    switch (type) {
      case ValueType::kU8:
        return uint32_t{in_.read<uint8_t>()};
      case ValueType::kU16:
        return uint32_t{in_.read<uint16_t>()};
      case ValueType::kU32:
        return in_.read<uint32_t>();
      case ValueType::kU64:
        return in_.read<uint64_t>();
      case ValueType::kI8:
        return int64_t{in_.read<int8_t>()};
      case ValueType::kI16:
        return int64_t{in_.read<int16_t>()};
      case ValueType::kI32:
        return int64_t{in_.read<int32_t>()};
      case ValueType::kI64:
        return in_.read<int64_t>();
      case ValueType::kF32:
        return in_.read<float>();
      case ValueType::kF64:
        return in_.read<double>();
      case ValueType::kBool:
        return in_.read<uint8_t>() != 0;
      default:
        return in_.read<std::string>();
    }
  }

  template <typename T>
  Metadata::Value read_elements(uint64_t count) {
    std::vector<T> elements;
    elements.reserve(std::min(count, bytes_.size() / 4));
    while (elements.size() < count && !in_.overran()) elements.push_back(in_.read<T>());
    return elements;
  }

  Result<Metadata::Value> read_array() {
    GANGLION_ASSIGN(const ValueType type, read_type());
    const auto count = in_.read<uint64_t>();
    if (type == ValueType::kArray)
      return failure(Code::kUnsupported, "nested arrays are not supported");
    if (count > elements_left_)
      return invalid("arrays exceed {} elements", with_commas(kMaxArrayElements));
    elements_left_ -= count;
    if (type == ValueType::kString) return read_elements<std::string>(count);
    if (type == ValueType::kI32) return read_elements<int32_t>(count);
    if (type == ValueType::kF32) return read_elements<float>(count);
    for (uint64_t i = 0; i < count && !in_.overran(); ++i) read_scalar(type);
    return Metadata::Value();
  }

  Status read_tensor(const std::string& name) {
    const auto dimensions = in_.read<uint32_t>();
    if (dimensions < 1 || dimensions > 4) return invalid("it has {} dimensions", dimensions);
    Tensor tensor;
    uint64_t values = 1;
    for (uint32_t i = 0; i < dimensions; ++i) {
      const auto length = in_.read<uint64_t>();
      if (length == 0 || length > kMaxTensorValues / values)
        return invalid("it has a dimension of {}", length);
      if (i == 0) tensor.columns = length;
      values *= length;
    }
    tensor.rows = values / tensor.columns;
    GANGLION_ASSIGN(tensor.type, tensor_type_from_id(in_.read<uint32_t>()));
    if (tensor.columns % info(tensor.type).block_values != 0) {
      return invalid("a row of {} is not a whole number of {} blocks", tensor.columns,
                     info(tensor.type).name);
    }
    const auto [entry, added] = file_.tensors.emplace(name, tensor);
    if (!added) return invalid("it appears twice");
    placements_.push_back({in_.read<uint64_t>(), byte_size(tensor.type, values), entry});
    return {};
  }

  Status place_tensors() {
    uint64_t alignment = kGgufAlignment;
    if (file_.metadata.has("general.alignment")) {
      GANGLION_ASSIGN(alignment, file_.metadata.integer("general.alignment"));
      if (!std::has_single_bit(alignment))
        return invalid("the alignment {} is not a power of two", alignment);
    }
    const auto data = bytes_.subspan(std::min(round_up(in_.offset(), alignment), bytes_.size()));
    std::sort(placements_.begin(), placements_.end(),
              [](const Placement& a, const Placement& b) { return a.offset < b.offset; });
    uint64_t end = 0;
    for (const auto& [offset, size, entry] : placements_) {
      if (offset > data.size() || size > data.size() - offset) {
        return invalid("the file is truncated: tensor {} runs past its end", entry->first);
      }
      if (offset % alignment != 0) return invalid("tensor {} is not aligned", entry->first);
      if (offset < end) return invalid("tensor {} overlaps another", entry->first);
      entry->second.bytes = data.subspan(offset, size);
      end = offset + size;
    }
    return {};
  }

  std::span<const uint8_t> bytes_;
  Cursor in_;
  Gguf file_;
  std::vector<Placement> placements_;
  uint64_t elements_left_ = kMaxArrayElements;
};

}  // namespace

std::vector<float> Tensor::to_floats() const {
  std::vector<float> values(rows * columns);
  dequantize(type, bytes.data(), values);
  return values;
}

Result<Gguf> parse_gguf(std::span<const uint8_t> bytes) { return Parser(bytes).parse(); }

}  // namespace ganglion::llm
