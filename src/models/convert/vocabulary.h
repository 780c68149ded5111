#pragma once

#include "llm/format/metadata.h"
#include "models/json.h"

namespace ganglion::models {

struct TokenizerFiles {
  Json tokenizer;  // tokenizer.json
  Json settings;   // tokenizer_config.json
  Json config;     // config.json
};

// Sets the tokenizer.ggml keys. A tokenizer whose steps the engine would not repeat exactly is
// refused.
Status describe_vocabulary(const TokenizerFiles& files, llm::Metadata& metadata);

}  // namespace ganglion::models
