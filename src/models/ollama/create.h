#pragma once

#include "models/catalog.h"

namespace ganglion::models {

// Puts every blob of the requested model into `store`. `base` is the card of request.from, or null.
Result<Manifest> create_layers(const LayerStore& store, const ModelCard* base,
                               const CreateRequest& request);

}  // namespace ganglion::models
