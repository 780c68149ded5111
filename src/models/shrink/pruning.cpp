#include "models/shrink/pruning.h"

#include <algorithm>

#include "llm/format/blocks.h"
#include "llm/transformer/weights.h"

namespace ganglion::models {
namespace {

Selection highest(const std::vector<double>& scores, size_t count) {
  Selection order = selected({}, scores.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](uint32_t a, uint32_t b) { return scores[a] > scores[b]; });
  order.resize(std::min(count, order.size()));
  std::sort(order.begin(), order.end());
  return order;
}

// The mean squared length of what each column adds to the output.
std::vector<double> contributions(const llm::Tensor& matrix, const std::vector<float>& importance) {
  std::vector<double> sums(matrix.columns);
  std::vector<float> row(matrix.columns);
  for (size_t index = 0; index < matrix.rows; ++index) {
    llm::dequantize(matrix.type, matrix.row(index), row);
    for (size_t i = 0; i < row.size(); ++i) sums[i] += double{row[i]} * row[i] * importance[i];
  }
  return sums;
}

}  // namespace

Selection choose_layers(const Activations& activations, size_t count) {
  return highest(activations.layer_influence, count);
}

std::map<uint32_t, Selection> choose_channels(const llm::Model& model,
                                              const Activations& activations, size_t count) {
  std::map<uint32_t, Selection> channels;
  for (uint32_t layer = 0; layer < model.shape().layers; ++layer) {
    const auto& importance = activations.importance.at(llm::projection_name(layer, llm::kDown));
    channels[layer] =
        highest(contributions(model.weights().stored(layer, llm::kDown), importance), count);
  }
  return channels;
}

size_t channel_step(const llm::Model& model) {
  size_t step = llm::kGroup;
  for (size_t layer = 0; layer < model.shape().layers; ++layer)
    step = std::max(step, llm::info(model.weights().stored(layer, llm::kDown).type).block_values);
  return step;
}

}  // namespace ganglion::models
