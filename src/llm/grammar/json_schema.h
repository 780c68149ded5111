#pragma once

#include "llm/grammar/grammar.h"

namespace ganglion::llm {

constexpr size_t kMaxSchemaBytes = 256 << 10;

// A grammar whose every text satisfies the schema. A keyword that it cannot enforce is refused by
// name, never ignored. docs/decoding.md lists those that it knows.
Result<Grammar> grammar_of_schema(std::string_view schema);

}  // namespace ganglion::llm
