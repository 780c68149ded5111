#pragma once

#include "llm/text/jinja/value.h"

namespace ganglion::llm::jinja {

// Both throw Error for what they do not know. Names are spelled as in Node.
Value apply_operator(const std::string& name, const Value& left, const Value& right);
Value call_builtin(const std::string& name, const List& arguments);

}  // namespace ganglion::llm::jinja
