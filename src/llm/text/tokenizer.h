#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "llm/format/metadata.h"
#include "llm/text/pre_tokenizer.h"
#include "llm/token.h"

namespace ganglion::llm {

// What to do with text that spells a special token, such as "<|im_end|>".
enum class Specials : uint8_t {
  kAsText,   // Encode its characters. Use this for text that must not steer the prompt.
  kParse,    // Emit the special token.
  kGuarded,  // Emit it, unless the text came through Tokenizer::guarded().
};

// GGUF's numbering of the kinds of token.
enum class TokenKind : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

// Byte-level BPE, or SentencePiece BPE with byte fallback. Immutable and thread-safe.
class Tokenizer {
 public:
  static Result<Tokenizer> from_metadata(const Metadata& metadata);

  // Adds no beginning-of-text token. Invalid UTF-8 is read as U+FFFD, and a byte for which the
  // vocabulary has no token is dropped, as the Hugging Face tokenizer drops it.
  std::vector<Token> encode(std::string_view text, Specials specials = Specials::kAsText) const;
  // Parses special tokens, and starts with the beginning-of-text token if the model wants one.
  std::vector<Token> encode_prompt(std::string_view text,
                                   Specials specials = Specials::kParse) const;
  // Marks the special tokens that `text` spells, or starts to spell at its end, with a byte that
  // UTF-8 never has. It can then go through a template and still be plain text to kGuarded.
  std::string guarded(std::string_view text) const;

  // The bytes of a token, which may be part of a character. Empty for an id out of range.
  std::string_view piece(Token token) const;
  std::string decode(std::span<const Token> tokens) const;

  size_t size() const { return pieces_.size(); }
  std::span<const Token> specials() const { return specials_; }
  std::optional<Token> bos() const { return bos_; }
  std::optional<Token> eos() const { return eos_; }
  // Whether the token ends a turn or the text.
  bool ends_generation(Token token) const;

 private:
  struct Merge {
    uint32_t rank;
    Token result;
  };

  Tokenizer() = default;
  Status read_vocabulary(const Metadata& metadata);
  Status add_special(Token token, std::string piece);
  void add_ordinary(Token token, const std::string& spelling, bool is_byte);
  Status read_scores(const Metadata& metadata);
  Status read_merges(const Metadata& metadata);
  Status read_roles(const Metadata& metadata);
  std::optional<Token> special_at(std::string_view text, Specials specials) const;
  void encode_plain(std::string_view text, std::vector<Token>& out) const;
  void encode_sentence(std::string_view text, std::vector<Token>& out) const;
  void encode_word(std::string_view word, std::vector<Token>& out) const;

  std::optional<PreTokenizer> splitter_;  // Empty for SentencePiece.
  std::vector<float> scores_;  // SentencePiece joins the pair whose result scores highest.
  bool adds_space_ = false;
  std::vector<std::string> pieces_;
  std::unordered_map<std::string, Token> ids_;  // Ordinary tokens, by their bytes.
  std::unordered_map<uint64_t, Merge> merges_;  // By the pair of tokens that is joined.
  std::array<Token, 256> byte_tokens_{};        // -1 where the vocabulary lacks the byte.
  std::vector<Token> specials_;                 // Longest first.
  std::array<bool, 256> starts_special_{};
  std::vector<Token> stops_;
  std::optional<Token> bos_;
  std::optional<Token> eos_;
  bool adds_bos_ = false;
};

}  // namespace ganglion::llm
