#pragma once

#include "models/shrink/edits.h"

namespace ganglion::models {

// At most `count` tokens that still spell whatever the model's own could: every byte and special
// token, then the most frequent in `text`, then the earliest. Each comes with the tokens that it
// is merged from, so a text made of kept tokens is split exactly as before.
Result<Selection> choose_tokens(const llm::Model& model, std::string_view text, size_t count);

// Renumbers a loaded model's tokenizer for the tokens that are kept.
void keep_tokens(const Selection& tokens, llm::Metadata& metadata);

}  // namespace ganglion::models
