#pragma once

#include "models/ollama/go_syntax.h"

namespace ganglion::models::go {

// The bytes of values that may be made, which bounds both time and memory.
struct Budget {
  size_t left = size_t{256} << 20;
};

// A field matches the member of `data` that is spelled alike but for case and underscores. With
// `stops_at_response`, the text ends where the template first uses .Response. Throws jinja::Error.
std::string execute(const Node& root, const llm::jinja::Value& data, bool stops_at_response,
                    Budget& budget);

}  // namespace ganglion::models::go
