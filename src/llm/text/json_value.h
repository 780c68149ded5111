#pragma once

#include <string_view>

#include "base/status.h"
#include "llm/text/jinja/value.h"

namespace ganglion::llm {

// JSON as templates see it. Members keep their order, which a schema and a prompt depend on.
using JsonValue = jinja::Value;

constexpr size_t kMaxJsonNesting = 64;
constexpr size_t kMaxJsonValues = 1 << 18;
constexpr size_t kMaxJsonMembers = 1024;  // Of one object.

// Invalid UTF-8 is read as U+FFFD. Of two members with one name, the last counts.
Result<JsonValue> parse_json(std::string_view text);

}  // namespace ganglion::llm
