#include "llm/kernels/kernel_set.h"

#include <algorithm>
#include <vector>

#include "llm/format/gguf.h"
#include "llm/format/layout.h"
#include "llm/kernels/avx2.h"

namespace ganglion::llm {
namespace {

template <typename T>
void transpose(const TileRows& rows, size_t columns, uint8_t* tile) {
  for (size_t column = 0; column < columns; ++column) {
    for (size_t row = 0; row < kTileRows; ++row) {
      store(tile + (column * kTileRows + row) * sizeof(T), load<T>(rows[row] + column * sizeof(T)));
    }
  }
}

}  // namespace

void KernelSet::pack(TensorType type, const TileRows& rows, size_t columns, uint8_t* tile) const {
  if (is_quantized(type)) return pack_quantized(type, rows, columns, tile);
  (type == TensorType::kF32 ? transpose<uint32_t> : transpose<uint16_t>)(rows, columns, tile);
}

std::span<const KernelSet* const> available_kernels() {
  static const std::vector<const KernelSet*> sets = [] {
    std::vector<const KernelSet*> found;
#if defined(__x86_64__)
    if (avx2::supported()) found.push_back(&avx2::kernels());
#endif
    found.push_back(&reference_kernels());
    return found;
  }();
  return sets;
}

Result<const KernelSet*> find_kernels(std::string_view name) {
  std::string names;
  for (const KernelSet* set : available_kernels()) {
    if (set->name == name) return set;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", set->name);
  }
  return failure(Code::kUnsupported, "no kernels named {} run on this CPU (only {})", name, names);
}

TileRows rows_of_tile(const Tensor& tensor, size_t tile) {
  TileRows rows{};
  for (size_t i = 0; i < kTileRows; ++i)
    rows[i] = tensor.row(std::min(tile * kTileRows + i, tensor.rows - 1));
  return rows;
}

}  // namespace ganglion::llm
