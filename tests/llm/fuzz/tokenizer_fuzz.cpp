#include <cstdlib>

#include "llm/text/byte_alphabet.h"
#include "llm/text/tokenizer.h"
#include "llm/text/utf8.h"

using namespace ganglion::llm;

namespace {

// Every byte, every merge of two of a few common bytes, and one special token.
Tokenizer make_tokenizer(const std::string& family) {
  std::vector<std::string> tokens(256);
  for (int byte = 0; byte < 256; ++byte)
    tokens[byte] = spell_bytes(std::string(1, static_cast<char>(byte)));
  std::vector<std::string> merges;
  for (const uint8_t left : std::string("a 1\n\xc3")) {
    for (const uint8_t right : std::string("a 1\n\xa9")) {
      merges.push_back(tokens[left] + " " + tokens[right]);
      tokens.push_back(tokens[left] + tokens[right]);
    }
  }
  std::vector<int32_t> kinds(tokens.size(), static_cast<int32_t>(TokenKind::kNormal));
  tokens.emplace_back("<s>");
  kinds.push_back(static_cast<int32_t>(TokenKind::kControl));
  Metadata metadata;
  metadata.set("tokenizer.ggml.pre", family);
  metadata.set("tokenizer.ggml.merges", merges);
  metadata.set("tokenizer.ggml.token_type", kinds);
  metadata.set("tokenizer.ggml.tokens", tokens);
  metadata.set("tokenizer.ggml.model", std::string("gpt2"));
  return *Tokenizer::from_metadata(metadata);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::array kLossless{make_tokenizer("smollm"), make_tokenizer("llama-bpe")};
  static const Tokenizer kComposing = make_tokenizer("qwen2");
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const Tokenizer& tokenizer : kLossless) {
    if (tokenizer.decode(tokenizer.encode(text, Specials::kParse)) != valid_utf8(text))
      std::abort();
  }
  kComposing.encode(text);
  return 0;
}
