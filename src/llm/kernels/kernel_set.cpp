#include "llm/kernels/kernel_set.h"

#include <algorithm>
#include <vector>

#include "base/environment.h"
#include "llm/format/gguf.h"
#include "llm/format/layout.h"
#include "llm/kernels/arm/sets.h"
#include "llm/kernels/x86/sets.h"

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
    found = {avx512_vnni_kernels(), avx2_kernels()};
#elif defined(__aarch64__)
    found = {neon_dot_kernels(), neon_kernels()};
#endif
    std::erase(found, nullptr);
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

Result<const KernelSet*> default_kernels() {
  const std::string name = first_variable({"GANGLION_KERNELS"});
  if (name.empty()) return available_kernels().front();
  const auto named = find_kernels(name);
  return named.ok() ? named : named.status().within("GANGLION_KERNELS");
}

TileRows rows_of_tile(const Tensor& tensor, size_t tile) {
  TileRows rows{};
  for (size_t i = 0; i < kTileRows; ++i)
    rows[i] = tensor.row(std::min(tile * kTileRows + i, tensor.rows - 1));
  return rows;
}

}  // namespace ganglion::llm
