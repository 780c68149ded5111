#include "llm/text/tokenizer.h"

#include <algorithm>
#include <queue>

#include "llm/text/byte_alphabet.h"

namespace ganglion::llm {
namespace {

using Strings = std::vector<std::string>;

constexpr Token kNoToken = -1;
constexpr size_t kMaxSpecials = 1 << 14;
constexpr size_t kMaxSpecialBytes = 256;
// Chat models end a turn with one of these, whichever token their file calls the end of text.
constexpr std::array<std::string_view, 5> kStopPieces{"<|im_end|>", "<|endoftext|>", "<|eot_id|>",
                                                      "<|eom_id|>", "<|end_of_text|>"};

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

}  // namespace

Result<Tokenizer> Tokenizer::from_metadata(const Metadata& metadata) {
  GANGLION_ASSIGN(const std::string kind, metadata.text("tokenizer.ggml.model"));
  if (kind != "gpt2") {
    return failure(Code::kUnsupported, "the {} tokenizer is not supported (only byte-level BPE)",
                   kind == "llama" ? "SentencePiece" : kind);
  }
  GANGLION_ASSIGN(const std::string family, metadata.text("tokenizer.ggml.pre"));
  GANGLION_ASSIGN(PreTokenizer splitter, PreTokenizer::named(family));
  Tokenizer tokenizer(std::move(splitter));
  GANGLION_TRY(tokenizer.read_vocabulary(metadata));
  GANGLION_TRY(tokenizer.read_merges(metadata));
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
    if (is(TokenKind::kControl) || is(TokenKind::kUserDefined)) {
      if (specials_.size() == kMaxSpecials || spelling.size() > kMaxSpecialBytes) {
        return invalid("special tokens exceed the limits of {} tokens and {} bytes each",
                       kMaxSpecials, kMaxSpecialBytes);
      }
      pieces_[token] = spelling;
      specials_.push_back(token);
      starts_special_[static_cast<uint8_t>(spelling[0])] = true;
    } else if (auto bytes = bytes_of_spelling(spelling)) {
      pieces_[token] = *std::move(bytes);
      ids_.emplace(pieces_[token], token);
      if (pieces_[token].size() == 1) byte_tokens_[static_cast<uint8_t>(pieces_[token][0])] = token;
    } else {
      pieces_[token] = spelling;
    }
  }
  std::stable_sort(specials_.begin(), specials_.end(),
                   [&](Token a, Token b) { return pieces_[a].size() > pieces_[b].size(); });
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
  adds_bos_ = adds_bos != nullptr ? *adds_bos : splitter_.rules().name == "llama-bpe";
  if (eos_) stops_.push_back(*eos_);
  for (const Token token : specials_) {
    if (std::find(kStopPieces.begin(), kStopPieces.end(), pieces_[token]) != kStopPieces.end())
      stops_.push_back(token);
  }
  return {};
}

std::optional<Token> Tokenizer::special_at(std::string_view text) const {
  if (!starts_special_[static_cast<uint8_t>(text[0])]) return std::nullopt;
  for (const Token token : specials_) {
    if (text.starts_with(pieces_[token])) return token;
  }
  return std::nullopt;
}

std::vector<Token> Tokenizer::encode(std::string_view text, Specials specials) const {
  std::vector<Token> tokens;
  for (size_t at = 0; specials == Specials::kParse && at < text.size();) {
    if (const auto special = special_at(text.substr(at))) {
      encode_plain(text.substr(0, at), tokens);
      tokens.push_back(*special);
      text.remove_prefix(std::exchange(at, 0) + pieces_[*special].size());
    } else {
      ++at;
    }
  }
  encode_plain(text, tokens);
  return tokens;
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text) const {
  std::vector<Token> tokens = encode(text, Specials::kParse);
  if (adds_bos_ && bos_ && (tokens.empty() || tokens.front() != *bos_))
    tokens.insert(tokens.begin(), *bos_);
  return tokens;
}

void Tokenizer::encode_plain(std::string_view text, std::vector<Token>& out) const {
  if (text.empty()) return;
  const std::string normalized = splitter_.normalize(text);
  for (const std::string_view word : splitter_.split(normalized)) {
    const auto whole =
        splitter_.rules().prefers_whole_words ? ids_.find(std::string(word)) : ids_.end();
    if (whole != ids_.end()) {
      out.push_back(whole->second);
    } else {
      encode_word(word, out);
    }
  }
}

// Joins the best-ranked pair, leftmost first, until none is left. A heap over a linked list keeps
// a very long word from taking quadratic time.
void Tokenizer::encode_word(std::string_view word, std::vector<Token>& out) const {
  struct Symbol {
    Token token;  // kNoToken once joined to the symbol before it.
    size_t previous;
    size_t next;
  };
  std::vector<Symbol> symbols;
  for (const char byte : word) {
    const Token token = byte_tokens_[static_cast<uint8_t>(byte)];
    if (token != kNoToken) symbols.push_back({token, symbols.size() - 1, symbols.size() + 1});
  }
  const auto merge_at = [&](size_t left) -> const Merge* {
    if (left >= symbols.size() || symbols[left].next >= symbols.size()) return nullptr;
    const auto found =
        merges_.find(pair_key(symbols[left].token, symbols[symbols[left].next].token));
    return found == merges_.end() ? nullptr : &found->second;
  };
  using Candidate = std::pair<uint32_t, size_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](size_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (size_t left = 0; left < symbols.size(); ++left) consider(left);
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // The pair has changed since.
    Symbol& right = symbols[symbols[left].next];
    right.token = kNoToken;
    symbols[left].token = merge->result;
    symbols[left].next = right.next;
    if (right.next < symbols.size()) symbols[right.next].previous = left;
    consider(symbols[left].previous);
    consider(left);
  }
  for (size_t at = 0; at < symbols.size(); at = symbols[at].next) out.push_back(symbols[at].token);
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
