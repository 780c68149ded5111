#pragma once

#include <array>
#include <optional>

#include "llm/session.h"
#include "models/progress.h"

namespace ganglion::models {

// A model, and one made from it.
using ModelPair = std::array<std::shared_ptr<const llm::Model>, 2>;

struct Quality {
  std::array<size_t, 2> tokens{};  // How many each needs for the text.
  // Both are per token of the first model, so they compare even if the vocabularies differ.
  std::array<double, 2> perplexity{};

  struct Likeness {
    double same_top_token = 0;  // A share of the positions.
    double kl_divergence = 0;   // Of the second from the first, in nats a token.
  };
  std::optional<Likeness> likeness;  // Only where the vocabulary is unchanged.
};

// The second model is run with `options`.
Result<Quality> compare_quality(const ModelPair& models, std::string_view text,
                                llm::ThreadPool& pool, const Progress& progress = ignore_progress,
                                const llm::SessionOptions& options = {});

}  // namespace ganglion::models
