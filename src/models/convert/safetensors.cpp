#include "models/convert/safetensors.h"

#include <algorithm>

#include "llm/format/layout.h"
#include "models/json.h"

namespace ganglion::models {
namespace {

constexpr uint64_t kMaxHeaderBytes = 16'000'000;
constexpr uint64_t kMaxValues = uint64_t{1} << 40;

Result<llm::Tensor> read_tensor(const Json& entry, std::span<const uint8_t> data) {
  const std::string dtype = entry["dtype"].text();
  const auto* type = std::find_if(llm::kTensorTypes.begin(), llm::kTensorTypes.end(),
                                  [&](const llm::TypeInfo& known) { return known.name == dtype; });
  if (type == llm::kTensorTypes.end() || llm::is_quantized(type->type)) {
    return failure(Code::kUnsupported, "type '{}' is not supported (only F32, F16 and BF16)",
                   dtype);
  }
  llm::Tensor tensor{type->type, 1, 1};
  for (const Json& dimension : entry["shape"].elements()) {
    tensor.rows *= tensor.columns;
    tensor.columns = dimension.count().value_or(0);
    if (tensor.columns == 0 || tensor.columns > kMaxValues / tensor.rows)
      return invalid("its shape is empty or too large");
  }
  const std::vector<Json> offsets = entry["data_offsets"].elements();
  if (offsets.size() != 2) return invalid("its offsets are missing");
  const uint64_t begin = offsets[0].count().value_or(UINT64_MAX);
  const uint64_t end = offsets[1].count().value_or(0);
  if (begin > end || end - begin != llm::byte_size(tensor.type, tensor.rows * tensor.columns)) {
    return invalid("its size does not match its shape");
  }
  if (end > data.size()) return invalid("it runs past the end: the file is truncated");
  tensor.bytes = data.subspan(begin, end - begin);
  return tensor;
}

}  // namespace

Result<std::map<std::string, llm::Tensor>> parse_safetensors(std::span<const uint8_t> bytes) {
  if (bytes.size() < 9 || bytes[8] != '{') return invalid("not a safetensors file");
  const auto length = llm::load<uint64_t>(bytes.data());
  if (length > kMaxHeaderBytes)
    return invalid("the header claims {} bytes; the limit is {}", length, kMaxHeaderBytes);
  if (length > bytes.size() - 8) return invalid("the file is truncated: it ends in its header");
  const auto header = Json::parse({reinterpret_cast<const char*>(bytes.data() + 8), length});
  if (!header.ok()) return header.status().within("the header");
  std::map<std::string, llm::Tensor> tensors;
  size_t total = 0;
  for (const auto& [name, entry] : header->members()) {
    if (name == "__metadata__") continue;
    const auto tensor = read_tensor(entry, bytes.subspan(8 + length));
    if (!tensor.ok()) return tensor.status().within("tensor " + name);
    // Tensors that shared bytes could make a small file convert to an enormous one.
    total += tensor->bytes.size();
    if (total > bytes.size() - 8 - length) return invalid("tensor {} overlaps another", name);
    tensors.emplace(name, *tensor);
  }
  return tensors;
}

}  // namespace ganglion::models
