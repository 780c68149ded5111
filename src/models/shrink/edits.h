#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "llm/adapter.h"
#include "models/file_type.h"

namespace ganglion::models {

// What to keep, in ascending order. Empty keeps everything.
using Selection = std::vector<uint32_t>;

// The mean squared input of each column, by llm::projection_name().
using ImportanceMatrix = std::map<std::string, std::vector<float>>;

// Changes to a model. Layers, channels, tokens and columns are numbered as in the unchanged one.
struct Edits {
  std::shared_ptr<const llm::Adapter> adapter;  // Merged into the weights.
  Selection layers;
  // Feed-forward channels, by layer: for none, or equally many for every layer that is kept.
  std::map<uint32_t, Selection> channels;
  Selection tokens;
  ImportanceMatrix importance;   // It may leave projections out.
  std::optional<FileType> type;  // Without one, each tensor keeps its own.
  llm::Metadata metadata;        // Added to the model's.

  // Fails with kMismatch if they refer to something that the model lacks, and with kInvalid if
  // they would suit no model.
  Status check(const llm::Model& model) const;
  // Only for what would suit no model.
  Status check() const;
};

// The selection spelled out, given how many there are to choose from.
Selection selected(const Selection& selection, size_t count);

}  // namespace ganglion::models
