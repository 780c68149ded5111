#include "models/shrink/edits.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "llm/kernels/kernel_set.h"
#include "llm/transformer/projection.h"

namespace ganglion::models {
namespace {

Status check_ascending(const Selection& selection, std::string_view what) {
  if (std::adjacent_find(selection.begin(), selection.end(), std::greater_equal()) ==
      selection.end())
    return {};
  return invalid("the {} to keep are not in ascending order", what);
}

Status check_within(const Selection& selection, size_t count, std::string_view what) {
  if (selection.empty() || selection.back() < count) return {};
  return failure(Code::kMismatch, "{} {} is to be kept, and the model has {}", what,
                 selection.back(), count);
}

Status check_channel_counts(const std::map<uint32_t, Selection>& channels,
                            const Selection& layers) {
  size_t count = 0;
  for (const uint32_t layer : layers) {
    const auto kept = channels.find(layer);
    if (kept == channels.end() || kept->second.empty())
      return invalid("layer {} lacks a list of the channels to keep", layer);
    if (count == 0) count = kept->second.size();
    if (kept->second.size() != count) {
      return invalid("layer {} keeps {} channels and layer {} keeps {}", layers.front(), count,
                     layer, kept->second.size());
    }
  }
  if (count % llm::kTileRows == 0) return {};
  return invalid("{} channels are kept, which is not a multiple of {}", count, llm::kTileRows);
}

Status check_importance(const ImportanceMatrix& importance, const llm::Shape& shape) {
  std::map<std::string, size_t> widths;
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    for (size_t projection = 0; projection < llm::kProjections; ++projection)
      widths[llm::projection_name(layer, projection)] = llm::input_width(shape, projection);
  }
  for (const auto& [name, columns] : importance) {
    if (widths.contains(name) && widths[name] == columns.size()) continue;
    return failure(Code::kMismatch,
                   "the model has no {} of {} columns, as the importance matrix has", name,
                   columns.size());
  }
  return {};
}

}  // namespace

Selection selected(const Selection& selection, size_t count) {
  if (!selection.empty()) return selection;
  Selection all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Status Edits::check() const {
  GANGLION_TRY(check_ascending(layers, "layers"));
  GANGLION_TRY(check_ascending(tokens, "tokens"));
  for (const auto& entry : channels) GANGLION_TRY(check_ascending(entry.second, "channels"));
  if (!channels.empty()) GANGLION_TRY(check_channel_counts(channels, layers));
  for (const auto& [name, columns] : importance) {
    if (!std::all_of(columns.begin(), columns.end(),
                     [](float value) { return std::isfinite(value) && value >= 0; }))
      return invalid("the importance of {} is negative or not finite", name);
  }
  return {};
}

Status Edits::check(const llm::Model& model) const {
  GANGLION_TRY(check());
  const llm::Shape& shape = model.shape();
  if (const Status fits = adapter ? adapter->fits(model) : Status(); !fits.ok())
    return {Code::kMismatch, fits.message()};
  GANGLION_TRY(check_within(layers, shape.layers, "layer"));
  for (size_t place = 0; place < layers.size(); ++place) {
    if (shape.window_of(place) == shape.window_of(layers[place])) continue;
    return failure(
        Code::kUnsupported,
        "layer {} cannot move to place {}: every other layer of this model has a sliding window",
        layers[place], place);
  }
  GANGLION_TRY(check_within(tokens, shape.vocabulary, "token"));
  for (const auto& [layer, kept] : channels) {
    GANGLION_TRY(check_within({layer}, shape.layers, "layer"));
    GANGLION_TRY(check_within(kept, shape.ffn_width, "channel"));
  }
  if (!channels.empty())
    GANGLION_TRY(check_channel_counts(channels, selected(layers, shape.layers)));
  return check_importance(importance, shape);
}

}  // namespace ganglion::models
