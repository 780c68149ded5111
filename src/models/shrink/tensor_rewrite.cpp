#include "models/shrink/tensor_rewrite.h"

#include <algorithm>

#include "llm/format/layout.h"
#include "llm/format/quantize_fitted.h"
#include "llm/kernels/kernel_set.h"

namespace ganglion::models {
namespace {

constexpr size_t kRowsPerItem = 32;
constexpr size_t kRun = llm::kTileRows;  // Every projection's width is a multiple of it.

// Adds a low-rank correction to one row at a time.
class Merger {
 public:
  explicit Merger(const llm::LowRank& pair) : pair_(pair) {
    down_.reserve(pair.rank * pair.inputs);
    for (size_t start = 0; start < pair.inputs; start += kRun) {
      for (size_t index = 0; index < pair.rank; ++index) {
        for (size_t i = 0; i < kRun; ++i) down_.push_back(pair.down_at(index, start + i));
      }
    }
  }

  void add(size_t row, float* values) const {
    std::array<float, llm::Adapter::kMaxRank> up;
    for (size_t index = 0; index < pair_.rank; ++index) up[index] = pair_.up_at(row, index);
    const float* down = down_.data();
    for (size_t start = 0; start < pair_.inputs; start += kRun) {
      std::array<float, kRun> sums{};
      for (size_t index = 0; index < pair_.rank; ++index, down += kRun) {
#pragma GCC unroll 16  // So that the sums stay in vector registers.
        for (size_t i = 0; i < kRun; ++i) sums[i] += up[index] * down[i];
      }
      for (size_t i = 0; i < kRun; ++i) values[start + i] += sums[i];
    }
  }

 private:
  const llm::LowRank& pair_;
  std::vector<float> down_;  // In the order that add() reads it.
};

// Moves the selected values to the front, and returns them.
std::span<const float> compact(std::span<float> values, const Selection& selection) {
  if (selection.empty() || values.empty()) return values;
  for (size_t i = 0; i < selection.size(); ++i) values[i] = values[selection[i]];
  return values.first(selection.size());
}

}  // namespace

Status TensorRewrite::write(std::span<uint8_t> out, llm::ThreadPool& pool) const {
  const Selection kept = selected(rows, source.rows);
  const size_t row_bytes = llm::byte_size(type, column_count());
  if (type == source.type && correction == nullptr && column_count() == source.columns) {
    for (size_t row = 0; row < kept.size(); ++row)
      std::copy_n(source.row(kept[row]), row_bytes, &out[row * row_bytes]);
    return {};
  }
  std::optional<Merger> merger;
  if (correction != nullptr) merger.emplace(*correction);
  std::vector<float> all_weights(importance.begin(), importance.end());
  const auto weights = compact(all_weights, columns);
  std::vector<float> buffers(pool.size() * source.columns);
  std::vector<Status> outcomes(llm::divide_up(kept.size(), kRowsPerItem));
  pool.for_each(outcomes.size(), [&](size_t item, size_t thread) {
    const auto values = std::span(buffers).subspan(thread * source.columns, source.columns);
    const size_t end = std::min((item + 1) * kRowsPerItem, kept.size());
    for (size_t row = item * kRowsPerItem; row < end && outcomes[item].ok(); ++row) {
      llm::dequantize(source.type, source.row(kept[row]), values);
      if (merger) merger->add(kept[row], values.data());
      outcomes[item] =
          llm::quantize_fitted(type, compact(values, columns), weights, &out[row * row_bytes]);
    }
  });
  for (const Status& outcome : outcomes) GANGLION_TRY(outcome);
  return {};
}

}  // namespace ganglion::models
