#pragma once

#include <string_view>
#include <vector>

#include "llm/model.h"

namespace ganglion::models {

// Fails if the text is blank or not UTF-8.
Status check_sample(std::string_view text);

// Cuts a text that check_sample() accepts into passages that fit the model's context and a
// session's default one. Cuts go by bytes, between words where possible, so that two vocabularies
// see the same passages.
std::vector<std::string_view> split_passages(std::string_view text, const llm::Shape& shape);

// A passage's tokens, after a lead-in that lets even the first be predicted.
struct EncodedPassage {
  std::vector<llm::Token> tokens;
  size_t lead_in = 0;
};

Result<EncodedPassage> encode_passage(const llm::Tokenizer& tokenizer, std::string_view passage);

}  // namespace ganglion::models
