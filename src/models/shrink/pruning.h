#pragma once

#include "models/shrink/activations.h"

namespace ganglion::models {

// The `count` layers that change a token's state most.
Selection choose_layers(const Activations& activations, size_t count);

// For each layer, the `count` feed-forward channels that add most to its output. `activations`
// are the whole model's.
std::map<uint32_t, Selection> choose_channels(const llm::Model& model,
                                              const Activations& activations, size_t count);

// The multiple of channels that leaves every tensor its type.
size_t channel_step(const llm::Model& model);

}  // namespace ganglion::models
