#include "models/shrink/quality.h"

#include <algorithm>
#include <cmath>

#include "llm/logits.h"
#include "models/shrink/passages.h"

namespace ganglion::models {
namespace {

using Floats = std::span<const float>;

// Positions whose predictions are held at once. Each takes a float for every token.
constexpr size_t kWindow = 128;

// One model's reading of the text.
class Reader {
 public:
  explicit Reader(llm::Session session) : session_(std::move(session)) {}

  Status begin(std::string_view passage) {
    GANGLION_ASSIGN(passage_, encode_passage(session_.model().tokenizer(), passage));
    next_ = passage_.lead_in;
    return {};
  }
  bool finished() const { return next_ == passage_.tokens.size(); }

  // Predicts the next window of tokens, replacing log_probabilities().
  Status advance() {
    log_probabilities_.clear();
    if (finished()) return {};
    const size_t first = std::exchange(next_, std::min(next_ + kWindow, passage_.tokens.size()));
    return session_.scan(std::span(passage_.tokens).first(next_ - 1), first - 1,
                         [&](size_t position, Floats logits) { add(logits, position + 1); });
  }

  Floats log_probabilities() const { return log_probabilities_; }
  double loss() const { return loss_; }
  size_t tokens() const { return tokens_; }

 private:
  void add(Floats logits, size_t predicted) {
    const float shift = llm::log_sum_exp(logits);
    for (const float logit : logits) log_probabilities_.push_back(logit - shift);
    loss_ += shift - logits[passage_.tokens[predicted]];
    ++tokens_;
  }

  llm::Session session_;
  EncodedPassage passage_;
  size_t next_ = 0;
  std::vector<float> log_probabilities_;
  double loss_ = 0;
  size_t tokens_ = 0;
};

void add_likeness(Floats before, Floats after, size_t vocabulary, Quality::Likeness& sums) {
  for (size_t start = 0; start < std::min(before.size(), after.size()); start += vocabulary) {
    const Floats p = before.subspan(start, vocabulary);
    const Floats q = after.subspan(start, vocabulary);
    sums.same_top_token += llm::likeliest(p) == llm::likeliest(q) ? 1 : 0;
    for (size_t i = 0; i < vocabulary; ++i) sums.kl_divergence += std::exp(p[i]) * (p[i] - q[i]);
  }
}

}  // namespace

Result<Quality> compare_quality(const ModelPair& models, std::string_view text,
                                llm::ThreadPool& pool, const Progress& progress,
                                const llm::SessionOptions& options) {
  GANGLION_TRY(check_sample(text));
  std::vector<Reader> readers;
  for (const auto& model : models) {
    GANGLION_ASSIGN(
        auto session,
        llm::Session::create(model, pool, readers.empty() ? llm::SessionOptions() : options));
    readers.emplace_back(std::move(session));
  }
  const size_t vocabulary = models[0]->shape().vocabulary;
  const bool aligned = vocabulary == models[1]->shape().vocabulary;
  Quality::Likeness sums;
  size_t done = 0;
  for (const std::string_view passage : split_passages(text, models[0]->shape())) {
    for (Reader& reader : readers) GANGLION_TRY(reader.begin(passage));
    while (!readers[0].finished() || !readers[1].finished()) {
      for (Reader& reader : readers) GANGLION_TRY(reader.advance());
      if (aligned)
        add_likeness(readers[0].log_probabilities(), readers[1].log_probabilities(), vocabulary,
                     sums);
    }
    progress("comparing", done += passage.size(), text.size());
  }
  const auto tokens = static_cast<double>(readers[0].tokens());
  if (tokens == 0) return invalid("the model's vocabulary spells none of the text");
  Quality quality{{readers[0].tokens(), readers[1].tokens()},
                  {std::exp(readers[0].loss() / tokens), std::exp(readers[1].loss() / tokens)}};
  if (aligned) quality.likeness = {sums.same_top_token / tokens, sums.kl_divergence / tokens};
  return quality;
}

}  // namespace ganglion::models
