#pragma once

#include <string_view>

#include "llm/text/jinja/value.h"

namespace ganglion::models::go {

// The functions of Go's templates, and those that Ollama adds.
bool is_function(std::string_view name);
// Throws jinja::Error. Not for `and` and `or`, which leave arguments unevaluated.
llm::jinja::Value call(const std::string& name, const llm::jinja::List& arguments);

// As {{ }} prints it. Ollama's tools and arguments print themselves as JSON.
std::string printed(const llm::jinja::Value& value);

}  // namespace ganglion::models::go
