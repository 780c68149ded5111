#include "llm/text/tokenizer.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "llm/text/byte_alphabet.h"
#include "llm/text/join_pairs.h"
#include "llm/text/utf8.h"

namespace ganglion::llm {
namespace {

using Strings = std::vector<std::string>;

constexpr Token kNoToken = -1;
constexpr char kGuard = '\xff';
constexpr size_t kMaxSpecials = 1 << 14;
constexpr size_t kMaxSpecialBytes = 256;
// Chat models end a turn with one of these, whichever token their file calls the end of text.
constexpr std::array<std::string_view, 6> kStopPieces{
    "<end_of_turn>", "<|im_end|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|end_of_text|>"};

uint64_t pair_key(Token left, Token right) {
  return uint64_t{static_cast<uint32_t>(left)} << 32 | static_cast<uint32_t>(right);
}

Result<std::optional<Token>> token_at_key(const Metadata& metadata, std::string_view key,
                                          size_t vocabulary) {
  if (!metadata.has(key)) return std::optional<Token>();
  GANGLION_ASSIGN(const uint64_t id, metadata.integer(key));
  if (id >= vocabulary) return invalid("{} is {}, outside the vocabulary", key, id);
  return std::optional(static_cast<Token>(id));
}

// SentencePiece spells a space as U+2581, and reads that character as one too.
std::string with_spaces(std::string_view text) {
  constexpr std::string_view kSpaceMark = "\u2581";
  std::string out;
  while (!text.empty()) {
    const bool is_mark = text.starts_with(kSpaceMark);
    out += is_mark ? ' ' : text.front();
    text.remove_prefix(is_mark ? kSpaceMark.size() : 1);
  }
  return out;
}

// "<0x0A>"
std::optional<uint8_t> byte_spelled(const std::string& spelling) {
  uint8_t byte = 0;
  if (spelling.size() != 6 ||
      std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5])
    return std::nullopt;
  return byte;
}

}  // namespace

Result<Tokenizer> Tokenizer::from_metadata(const Metadata& metadata) {
  GANGLION_ASSIGN(const std::string kind, metadata.text("tokenizer.ggml.model"));
  if (kind != "gpt2" && kind != "llama") {
    return failure(Code::kUnsupported,
                   "the {} tokenizer is not supported (only byte-level BPE and SentencePiece)",
                   kind);
  }
  Tokenizer tokenizer;
  if (kind == "gpt2") {
    GANGLION_ASSIGN(const std::string family, metadata.text("tokenizer.ggml.pre"));
    GANGLION_ASSIGN(tokenizer.splitter_, PreTokenizer::named(family));
  }
  GANGLION_TRY(tokenizer.read_vocabulary(metadata));
  GANGLION_TRY(tokenizer.splitter_ ? tokenizer.read_merges(metadata)
                                   : tokenizer.read_scores(metadata));
  GANGLION_TRY(tokenizer.read_roles(metadata));
  return tokenizer;
}

Status Tokenizer::read_vocabulary(const Metadata& metadata) {
  const auto* spellings = metadata.find<Strings>("tokenizer.ggml.tokens");
  const auto* kinds = metadata.find<std::vector<int32_t>>("tokenizer.ggml.token_type");
  if (spellings == nullptr || spellings->empty()) return invalid("the vocabulary is missing");
  if (kinds == nullptr || kinds->size() != spellings->size())
    return invalid("the token types do not match the vocabulary");
  pieces_.resize(spellings->size());
  ids_.reserve(spellings->size());
  byte_tokens_.fill(kNoToken);
  for (Token token = 0; static_cast<size_t>(token) < pieces_.size(); ++token) {
    const std::string& spelling = (*spellings)[token];
    const auto is = [&](TokenKind kind) { return (*kinds)[token] == static_cast<int32_t>(kind); };
    if (spelling.empty() || is(TokenKind::kUnused)) continue;
    // Gemma's first files call its turn markers ordinary tokens.
    const bool marks_turn = spelling == "<start_of_turn>" || spelling == "<end_of_turn>";
    if (is(TokenKind::kControl) || is(TokenKind::kUserDefined) || is(TokenKind::kUnknown) ||
        marks_turn) {
      GANGLION_TRY(add_special(token, splitter_ ? spelling : with_spaces(spelling)));
    } else {
      add_ordinary(token, spelling, is(TokenKind::kByte));
    }
  }
  std::stable_sort(specials_.begin(), specials_.end(),
                   [&](Token a, Token b) { return pieces_[a].size() > pieces_[b].size(); });
  return {};
}

Status Tokenizer::add_special(Token token, std::string piece) {
  if (specials_.size() == kMaxSpecials || piece.size() > kMaxSpecialBytes) {
    return invalid("special tokens exceed the limits of {} tokens and {} bytes each", kMaxSpecials,
                   kMaxSpecialBytes);
  }
  starts_special_[static_cast<uint8_t>(piece[0])] = true;
  pieces_[token] = std::move(piece);
  specials_.push_back(token);
  return {};
}

void Tokenizer::add_ordinary(Token token, const std::string& spelling, bool is_byte) {
  std::string& piece = pieces_[token];
  if (const auto byte = is_byte ? byte_spelled(spelling) : std::nullopt) {
    piece = static_cast<char>(*byte);
    byte_tokens_[*byte] = token;
  } else if (auto bytes = splitter_ ? bytes_of_spelling(spelling) : with_spaces(spelling)) {
    piece = *std::move(bytes);
    ids_.emplace(piece, token);
    if (splitter_ && piece.size() == 1) byte_tokens_[static_cast<uint8_t>(piece[0])] = token;
  } else {
    piece = spelling;
  }
}

Status Tokenizer::read_scores(const Metadata& metadata) {
  const auto* scores = metadata.find<std::vector<float>>("tokenizer.ggml.scores");
  if (scores == nullptr || scores->size() != size() ||
      std::any_of(scores->begin(), scores->end(), [](float score) { return std::isnan(score); })) {
    return invalid("the SentencePiece scores do not match the vocabulary");
  }
  scores_ = *scores;
  const bool* adds_space = metadata.find<bool>("tokenizer.ggml.add_space_prefix");
  adds_space_ = adds_space == nullptr || *adds_space;
  return {};
}

Status Tokenizer::read_merges(const Metadata& metadata) {
  const auto* merges = metadata.find<Strings>("tokenizer.ggml.merges");
  if (merges == nullptr) return invalid("the tokenizer's merges are missing");
  merges_.reserve(merges->size());
  for (uint32_t rank = 0; rank < merges->size(); ++rank) {
    const std::string_view merge = (*merges)[rank];
    const size_t space = merge.find(' ');
    if (space == std::string_view::npos) return invalid("merge {} is not a pair", rank);
    const std::string left = bytes_of_spelling(merge.substr(0, space)).value_or("");
    const std::string right = bytes_of_spelling(merge.substr(space + 1)).value_or("");
    const auto first = ids_.find(left);
    const auto second = ids_.find(right);
    const auto joined = ids_.find(left + right);
    if (first == ids_.end() || second == ids_.end() || joined == ids_.end()) continue;
    merges_.emplace(pair_key(first->second, second->second), Merge{rank, joined->second});
  }
  return {};
}

Status Tokenizer::read_roles(const Metadata& metadata) {
  GANGLION_ASSIGN(bos_, token_at_key(metadata, "tokenizer.ggml.bos_token_id", size()));
  GANGLION_ASSIGN(eos_, token_at_key(metadata, "tokenizer.ggml.eos_token_id", size()));
  const bool* adds_bos = metadata.find<bool>("tokenizer.ggml.add_bos_token");
  adds_bos_ =
      adds_bos != nullptr ? *adds_bos : !splitter_ || splitter_->rules().name == "llama-bpe";
  if (eos_) stops_.push_back(*eos_);
  for (const Token token : specials_) {
    if (std::find(kStopPieces.begin(), kStopPieces.end(), pieces_[token]) != kStopPieces.end())
      stops_.push_back(token);
  }
  return {};
}

std::optional<Token> Tokenizer::special_at(std::string_view text, Specials specials) const {
  if (!starts_special_[static_cast<uint8_t>(text[0])]) return std::nullopt;
  for (const Token token : specials_) {
    const std::string& piece = pieces_[token];
    if (!text.starts_with(piece)) continue;
    // Gemma's runs of white space are special tokens, and steer nothing.
    if (specials != Specials::kAsText || trimmed(piece).empty()) return token;
  }
  return std::nullopt;
}

std::vector<Token> Tokenizer::encode(std::string_view text, Specials specials) const {
  std::vector<Token> tokens;
  const auto add_plain = [&](std::string_view plain) {
    if (specials != Specials::kGuarded) return encode_plain(plain, tokens);
    std::string unmarked(plain);
    std::erase(unmarked, kGuard);
    encode_plain(unmarked, tokens);
  };
  for (size_t at = 0; at < text.size();) {
    if (const auto special = special_at(text.substr(at), specials)) {
      add_plain(text.substr(0, at));
      tokens.push_back(*special);
      text.remove_prefix(std::exchange(at, 0) + pieces_[*special].size());
    } else {
      ++at;
    }
  }
  add_plain(text);
  return tokens;
}

std::string Tokenizer::guarded(std::string_view text) const {
  const std::string valid = valid_utf8(text);
  std::string marked;
  for (std::string_view rest = valid; !rest.empty(); rest.remove_prefix(1)) {
    marked += rest.front();
    if (!starts_special_[static_cast<uint8_t>(rest.front())] || trimmed(rest.substr(0, 1)).empty())
      continue;
    // A template may trim the text, and put more of the user's straight after it.
    const std::string_view ending = trimmed(rest.substr(0, kMaxSpecialBytes));
    const auto is_spelled = [&](Token token) {
      return rest.starts_with(pieces_[token]) || pieces_[token].starts_with(ending);
    };
    if (std::any_of(specials_.begin(), specials_.end(), is_spelled)) marked += kGuard;
  }
  return marked;
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text, Specials specials) const {
  std::vector<Token> tokens = encode(text, specials);
  if (adds_bos_ && bos_ && (tokens.empty() || tokens.front() != *bos_))
    tokens.insert(tokens.begin(), *bos_);
  return tokens;
}

void Tokenizer::encode_plain(std::string_view text, std::vector<Token>& out) const {
  if (text.empty()) return;
  if (!splitter_)
    return encode_sentence((adds_space_ ? " " : "") + with_spaces(valid_utf8(text)), out);
  const std::string normalized = splitter_->normalize(text);
  for (const std::string_view word : splitter_->split(normalized)) {
    const auto whole =
        splitter_->rules().prefers_whole_words ? ids_.find(std::string(word)) : ids_.end();
    if (whole != ids_.end()) {
      out.push_back(whole->second);
    } else {
      encode_word(word, out);
    }
  }
}

void Tokenizer::encode_word(std::string_view word, std::vector<Token>& out) const {
  std::vector<Token> symbols;
  for (const char byte : word) {
    const Token token = byte_tokens_[static_cast<uint8_t>(byte)];
    if (token != kNoToken) symbols.push_back(token);
  }
  join_pairs(symbols, [&](Token left, Token right) -> std::optional<Joined<Token>> {
    const auto merge = merges_.find(pair_key(left, right));
    if (merge == merges_.end()) return std::nullopt;
    return Joined<Token>{static_cast<double>(merge->second.rank), merge->second.result};
  });
  out.insert(out.end(), symbols.begin(), symbols.end());
}

void Tokenizer::encode_sentence(std::string_view text, std::vector<Token>& out) const {
  using Symbol = std::string_view;
  std::vector<Symbol> symbols;
  for (size_t start = 0, end = 1; start < text.size(); start = end++) {
    while (end < text.size() && (text[end] & 0xc0) == 0x80) ++end;
    symbols.push_back(text.substr(start, end - start));
  }
  join_pairs(symbols, [&](Symbol left, Symbol right) -> std::optional<Joined<Symbol>> {
    const Symbol both = text.substr(left.begin() - text.begin(), left.size() + right.size());
    const auto id = ids_.find(std::string(both));
    if (id == ids_.end()) return std::nullopt;
    return Joined<Symbol>{-scores_[id->second], both};
  });
  for (const Symbol symbol : symbols) {
    if (const auto id = ids_.find(std::string(symbol)); id != ids_.end()) {
      out.push_back(id->second);
      continue;
    }
    for (const char byte : symbol) {
      const Token token = byte_tokens_[static_cast<uint8_t>(byte)];
      if (token != kNoToken) out.push_back(token);
    }
  }
}

std::string_view Tokenizer::piece(Token token) const {
  return token >= 0 && static_cast<size_t>(token) < size() ? std::string_view(pieces_[token])
                                                           : std::string_view();
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) text += piece(token);
  return text;
}

bool Tokenizer::ends_generation(Token token) const {
  return std::find(stops_.begin(), stops_.end(), token) != stops_.end();
}

}  // namespace ganglion::llm
