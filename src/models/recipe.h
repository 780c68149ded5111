#pragma once

#include "llm/format/gguf_writer.h"
#include "models/progress.h"
#include "models/shrink/edits.h"
#include "models/store.h"

namespace ganglion::models {

// Set in every model that a recipe makes, so that Model::is_tuned_to_decide() holds for it.
constexpr std::string_view kTunedKey = "ganglion.decision.tuned";

// How to make a tuned, smaller model from a public base: a LoRA adapter, with what to prune and an
// importance matrix. docs/shrinking.md gives the format.
class Recipe {
 public:
  // Keeps no reference to `bytes`, which need no alignment.
  static Result<Recipe> parse(std::span<const uint8_t> bytes);
  static Result<Recipe> load(const std::string& path);

  // Fails with Code::kMismatch for any other model than its base, including its own results.
  Status fits(const llm::Model& base) const;
  // What it changes in a base that fits, with no type chosen.
  const Edits& edits() const { return edits_; }
  // Streams the result to `sink`, on every usable CPU. `tag` is a FileType's.
  Status apply(const std::string& base_path, std::string_view tag, const llm::ByteSink& sink,
               const Progress& progress = ignore_progress) const;

 private:
  Edits edits_;
};

// The path of the recipe's result as Q8_0, stored as "ganglion/decision:KEY". It is made on first
// use, while other processes that want it wait, and again if the recipe or the base file changes.
// Only the kKeptDecisionModels used last are kept. Fails with Code::kMismatch, and stores nothing,
// if the base does not fit.
constexpr size_t kKeptDecisionModels = 3;
Result<std::string> decision_model(const Store& store, const std::string& base_path,
                                   std::span<const uint8_t> recipe,
                                   const Progress& progress = ignore_progress);

}  // namespace ganglion::models
