#include "models/convert/vocabulary.h"

#include <algorithm>
#include <unordered_map>

#include "llm/text/tokenizer.h"

namespace ganglion::models {
namespace {

using llm::TokenKind;

constexpr uint64_t kMaxVocabulary = 1 << 20;

// A Sequence's steps, or the one step.
std::vector<Json> steps_of(const Json& stage, const std::string& list) {
  if (stage.is_null()) return {};
  return stage["type"].text() == "Sequence" ? stage[list].elements() : std::vector{stage};
}

Status unknown_rules() {
  return failure(Code::kUnsupported,
                 "its normalizer or pre-tokenizer is not one that is supported");
}

// Of a SentencePiece tokenizer, whose steps may only spell spaces and put one in front.
Result<bool> adds_space(const Json& tokenizer) {
  std::vector<Json> steps = steps_of(tokenizer["normalizer"], "normalizers");
  for (const Json& step : steps_of(tokenizer["pre_tokenizer"], "pretokenizers"))
    steps.push_back(step);
  bool adds = false;
  for (const Json& step : steps) {
    const std::string type = step["type"].text();
    if (type == "Prepend" || (type == "Metaspace" && step["split"].is_false())) {
      adds |= step["prepend_scheme"].text() != "never";
    } else if (step["pattern"]["String"].text() != " ") {
      return unknown_rules();
    }
  }
  return adds;
}

Result<std::string> family_of(const Json& tokenizer) {
  const Json model = tokenizer["model"];
  const Status unknown = unknown_rules();
  llm::SplitRules rules{};
  rules.prefers_whole_words = model["ignore_merges"].is_true();
  for (const Json& step : steps_of(tokenizer["normalizer"], "normalizers")) {
    if (step["type"].text() != "NFC") return unknown;
    rules.composes = true;
  }
  const std::vector<Json> steps = steps_of(tokenizer["pre_tokenizer"], "pretokenizers");
  if (steps.empty() || steps.size() > 2 || steps.back()["type"].text() != "ByteLevel" ||
      steps.back()["add_prefix_space"].is_true()) {
    return unknown;
  }
  std::string pattern(steps.back()["use_regex"].is_false() ? "" : llm::kGpt2Pattern);
  if (steps.size() == 2) {
    const Json& first = steps.front();
    rules.isolates_digits = first["individual_digits"].is_true();
    const bool splits = first["behavior"].text() == "Isolated" && !first["invert"].is_true();
    if (!rules.isolates_digits && !splits) return unknown;
    pattern += first["pattern"]["Regex"].text();
  }
  rules.pattern = pattern;
  const auto family = llm::family_with(rules);
  if (!family) return unknown;
  return std::string(*family);
}

struct Vocabulary {
  std::vector<std::string> tokens;
  std::vector<int32_t> kinds;

  Status add(const Json& id, const std::string& spelling, TokenKind kind) {
    const uint64_t index = id.count().value_or(UINT64_MAX);
    if (index >= tokens.size())
      return invalid("token '{}' has an id outside vocab_size", spelling.substr(0, 40));
    tokens[index] = spelling;
    kinds[index] = static_cast<int32_t>(kind);
    return {};
  }
};

Result<Vocabulary> read_vocabulary(const Json& tokenizer, uint64_t size) {
  if (size > kMaxVocabulary)
    return failure(Code::kUnsupported, "{} tokens are more than the limit of {}", size,
                   kMaxVocabulary);
  Vocabulary vocabulary{{}, std::vector(size, static_cast<int32_t>(TokenKind::kUnused))};
  // The embeddings may have more rows than the tokenizer has tokens.
  for (size_t id = 0; id < size; ++id) vocabulary.tokens.push_back(fmt::format("[PAD{}]", id));
  for (const auto& [spelling, id] : tokenizer["model"]["vocab"].members()) {
    GANGLION_TRY(vocabulary.add(id, spelling, TokenKind::kNormal));
  }
  for (const Json& added : tokenizer["added_tokens"].elements()) {
    if (added["lstrip"].is_true() || added["rstrip"].is_true() || added["single_word"].is_true()) {
      return failure(Code::kUnsupported,
                     "added tokens that depend on their neighbours are not supported");
    }
    GANGLION_TRY(
        vocabulary.add(added["id"], added["content"].text(),
                       added["special"].is_true() ? TokenKind::kControl : TokenKind::kUserDefined));
  }
  return vocabulary;
}

std::vector<std::string> read_merges(const Json& tokenizer) {
  std::vector<std::string> merges;
  for (const Json& merge : tokenizer["model"]["merges"].elements()) {
    const std::vector<Json> pair = merge.elements();
    merges.push_back(pair.size() == 2 ? pair[0].text() + " " + pair[1].text() : merge.text());
  }
  return merges;
}

// GGUF has a score for each token where tokenizer.json has the merges in order.
std::vector<float> scores_of(const std::vector<std::string>& tokens,
                             std::vector<std::string> merges) {
  std::unordered_map<std::string, size_t> ranks;
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    std::erase(merges[rank], ' ');
    ranks.emplace(std::move(merges[rank]), rank);
  }
  std::vector<float> scores;
  scores.reserve(tokens.size());
  for (const std::string& token : tokens) {
    scores.push_back(-static_cast<float>(ranks.contains(token) ? ranks[token] : merges.size()));
  }
  return scores;
}

Status describe_sentence_piece(const Json& tokenizer, Vocabulary& vocabulary,
                               llm::Metadata& metadata) {
  GANGLION_ASSIGN(const bool adds, adds_space(tokenizer));
  for (size_t id = 0; id < vocabulary.tokens.size(); ++id) {
    const std::string& token = vocabulary.tokens[id];
    if (token.size() == 6 && token.starts_with("<0x") && token.ends_with('>'))
      vocabulary.kinds[id] = static_cast<int32_t>(TokenKind::kByte);
  }
  metadata.set("tokenizer.ggml.model", std::string("llama"));
  metadata.set("tokenizer.ggml.add_space_prefix", adds);
  metadata.set("tokenizer.ggml.scores", scores_of(vocabulary.tokens, read_merges(tokenizer)));
  return {};
}

Status describe_byte_level(const Json& tokenizer, llm::Metadata& metadata) {
  GANGLION_ASSIGN(const std::string family, family_of(tokenizer));
  metadata.set("tokenizer.ggml.model", std::string("gpt2"));
  metadata.set("tokenizer.ggml.pre", family);
  metadata.set("tokenizer.ggml.merges", read_merges(tokenizer));
  return {};
}

// `role` is "bos" or "eos".
void set_role(const TokenizerFiles& files, const std::string& role,
              const std::vector<std::string>& tokens, llm::Metadata& metadata) {
  const Json named = files.settings[role + "_token"];
  const std::string spelling = named.text() + named["content"].text();
  uint64_t id = std::find(tokens.begin(), tokens.end(), spelling) - tokens.begin();
  if (id == tokens.size()) id = files.config[role + "_token_id"].count().value_or(id);
  if (id < tokens.size())
    metadata.set("tokenizer.ggml." + role + "_token_id", static_cast<uint32_t>(id));
}

bool adds_bos(const TokenizerFiles& files) {
  for (const Json& step : steps_of(files.tokenizer["post_processor"], "processors")) {
    const std::vector<Json> layout = step["single"].elements();
    if (!layout.empty() && !layout.front()["SpecialToken"].is_null()) return true;
  }
  return files.settings["add_bos_token"].is_true();
}

}  // namespace

Status describe_vocabulary(const TokenizerFiles& files, llm::Metadata& metadata) {
  const Json model = files.tokenizer["model"];
  if (model["merges"].is_null()) return failure(Code::kUnsupported, "only BPE is supported");
  GANGLION_ASSIGN(Vocabulary vocabulary,
                  read_vocabulary(files.tokenizer, files.config["vocab_size"].count().value_or(0)));
  set_role(files, "bos", vocabulary.tokens, metadata);
  set_role(files, "eos", vocabulary.tokens, metadata);
  GANGLION_TRY(model["byte_fallback"].is_true()
                   ? describe_sentence_piece(files.tokenizer, vocabulary, metadata)
                   : describe_byte_level(files.tokenizer, metadata));
  metadata.set("tokenizer.ggml.add_bos_token", adds_bos(files));
  metadata.set("tokenizer.ggml.tokens", std::move(vocabulary.tokens));
  metadata.set("tokenizer.ggml.token_type", std::move(vocabulary.kinds));
  return {};
}

}  // namespace ganglion::models
