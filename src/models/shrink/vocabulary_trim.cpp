#include "models/shrink/vocabulary_trim.h"

#include <algorithm>
#include <unordered_map>

#include "models/shrink/passages.h"

namespace ganglion::models {
namespace {

using llm::TokenKind;
using Strings = std::vector<std::string>;
using Ids = std::unordered_map<std::string_view, uint32_t>;

constexpr const char* kTokensKey = "tokenizer.ggml.tokens";
constexpr const char* kKindsKey = "tokenizer.ggml.token_type";
constexpr const char* kMergesKey = "tokenizer.ggml.merges";

Ids ids_of(const Strings& spellings) {
  Ids ids;
  for (uint32_t id = 0; id < spellings.size(); ++id) ids.emplace(spellings[id], id);
  return ids;
}

struct Merge {
  uint32_t left;
  uint32_t right;
  uint32_t joined;
};

// Nothing if the vocabulary lacks one of the three.
std::optional<Merge> read_merge(const std::string& merge, const Ids& ids) {
  const size_t space = merge.find(' ');
  const std::string left = merge.substr(0, space);
  const std::string right = merge.substr(space + 1);
  if (!ids.contains(left) || !ids.contains(right) || !ids.contains(left + right))
    return std::nullopt;
  return Merge{ids.at(left), ids.at(right), ids.at(left + right)};
}

// The tokens that keys such as tokenizer.ggml.eos_token_id name.
std::map<std::string, uint64_t> roles_in(const llm::Metadata& metadata) {
  std::map<std::string, uint64_t> roles;
  for (const auto& entry : metadata.entries()) {
    const std::string& key = entry.first;
    if (!key.starts_with("tokenizer.ggml.") || !key.ends_with("_token_id")) continue;
    if (const auto id = metadata.integer(key); id.ok()) roles[key] = *id;
  }
  return roles;
}

// A set of tokens that always holds the parts of its members.
class ClosedSet {
 public:
  explicit ClosedSet(const llm::Metadata& metadata) {
    const Strings& spellings = *metadata.find<Strings>(kTokensKey);
    const Ids ids = ids_of(spellings);
    parts_.resize(spellings.size());
    held_.resize(spellings.size());
    for (const std::string& text : *metadata.find<Strings>(kMergesKey)) {
      if (const auto merge = read_merge(text, ids))
        parts_[merge->joined].insert(parts_[merge->joined].end(), {merge->left, merge->right});
    }
  }

  // Does nothing if the set would grow past `limit`.
  void add(uint32_t token, size_t limit = SIZE_MAX) {
    const size_t before = members_.size();
    hold(token);
    for (size_t next = before; next < members_.size() && members_.size() <= limit; ++next) {
      for (const uint32_t part : parts_[members_[next]]) hold(part);
    }
    if (members_.size() <= limit) return;
    for (; members_.size() > before; members_.pop_back()) held_[members_.back()] = false;
  }

  const Selection& members() const { return members_; }

 private:
  void hold(uint32_t token) {
    if (!held_[token]) members_.push_back(token);
    held_[token] = true;
  }

  std::vector<std::vector<uint32_t>> parts_;
  std::vector<bool> held_;
  Selection members_;
};

Selection most_frequent_first(const llm::Model& model, std::string_view text) {
  std::vector<size_t> uses(model.shape().vocabulary);
  for (const std::string_view passage : split_passages(text, model.shape())) {
    for (const llm::Token token : model.tokenizer().encode(passage)) ++uses[token];
  }
  Selection order = selected({}, uses.size());
  std::stable_sort(order.begin(), order.end(),
                   [&](uint32_t a, uint32_t b) { return uses[a] > uses[b]; });
  return order;
}

template <typename T>
void keep_entries(const std::string& key, const Selection& tokens, llm::Metadata& metadata) {
  const auto* all = metadata.find<std::vector<T>>(key);
  if (all == nullptr || all->size() <= tokens.back()) return metadata.erase(key);
  std::vector<T> kept;
  kept.reserve(tokens.size());
  for (const uint32_t token : tokens) kept.push_back((*all)[token]);
  metadata.set(key, std::move(kept));
}

}  // namespace

Result<Selection> choose_tokens(const llm::Model& model, std::string_view text, size_t count) {
  GANGLION_ASSIGN(const llm::Gguf file, llm::parse_gguf(model.file().bytes()));
  if (*file.metadata.text("tokenizer.ggml.model") != "gpt2") {
    return failure(Code::kUnsupported, "a SentencePiece vocabulary cannot be trimmed");
  }
  const auto& kinds = *file.metadata.find<std::vector<int32_t>>(kKindsKey);
  const auto is = [&](uint32_t token, TokenKind kind) {
    return kinds[token] == static_cast<int32_t>(kind);
  };
  ClosedSet kept(file.metadata);
  for (uint32_t token = 0; token < kinds.size(); ++token) {
    const bool is_byte = model.tokenizer().piece(static_cast<llm::Token>(token)).size() == 1;
    if (is_byte || !(is(token, TokenKind::kNormal) || is(token, TokenKind::kUnused)))
      kept.add(token);
  }
  for (const auto& role : roles_in(file.metadata)) {
    if (role.second < kinds.size()) kept.add(role.second);
  }
  if (kept.members().size() > count) {
    return invalid("a vocabulary of {} is too small: the byte and special tokens alone are {}",
                   count, kept.members().size());
  }
  for (const uint32_t token : most_frequent_first(model, text)) {
    if (!is(token, TokenKind::kUnused)) kept.add(token, count);
  }
  Selection tokens = kept.members();
  std::sort(tokens.begin(), tokens.end());
  return tokens;
}

void keep_tokens(const Selection& tokens, llm::Metadata& metadata) {
  keep_entries<std::string>(kTokensKey, tokens, metadata);
  keep_entries<int32_t>(kKindsKey, tokens, metadata);
  keep_entries<float>("tokenizer.ggml.scores", tokens, metadata);
  const Ids ids = ids_of(*metadata.find<Strings>(kTokensKey));
  Strings merges = *metadata.find<Strings>(kMergesKey);
  std::erase_if(merges, [&](const std::string& merge) { return !read_merge(merge, ids); });
  metadata.set(kMergesKey, std::move(merges));
  for (const auto& [key, id] : roles_in(metadata)) {
    const auto place = std::lower_bound(tokens.begin(), tokens.end(), id);
    if (place != tokens.end() && *place == id) {
      metadata.set(key, static_cast<uint32_t>(place - tokens.begin()));
    } else {
      metadata.erase(key);
    }
  }
}

}  // namespace ganglion::models
