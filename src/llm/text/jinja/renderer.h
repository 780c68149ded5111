#pragma once

#include <map>

#include "llm/text/jinja/parser.h"

namespace ganglion::llm::jinja {

using Scope = std::map<std::string, Value>;

// Every value made is charged to one budget, which bounds time and memory. Throws Error.
std::string render(const Node& root, Scope globals);

}  // namespace ganglion::llm::jinja
