#pragma once

#include "models/model_card.h"
#include "serve/request.h"

namespace ganglion::serve {

// Fills in what the request leaves to the model's parameters and to the defaults.
void complete(Request& request, const models::ModelCard& card, size_t default_context);

// Whether a completed request always gets the same answer.
bool is_repeatable(const Request& request);

// Every byte that the answer to a completed request depends on, so no two can collide.
std::string request_key(const Request& request, const models::ModelCard& card);

}  // namespace ganglion::serve
