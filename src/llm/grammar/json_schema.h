#pragma once

#include <span>

#include "llm/grammar/grammar.h"
#include "llm/text/call_syntax.h"

namespace ganglion::llm {

constexpr size_t kMaxSchemaBytes = 256 << 10;

// A grammar whose every text satisfies the schema. A keyword that it cannot enforce is refused by
// name, never ignored. docs/decoding.md lists those that it knows.
Result<Grammar> grammar_of_schema(std::string_view schema);

// What may follow the trigger of a tool call. A client cannot do without its tools, so here a
// keyword that cannot be enforced is passed over.
Result<Grammar> grammar_of_calls(std::span<const Tool> tools, const CallSyntax& syntax,
                                 bool allows_several);

}  // namespace ganglion::llm
