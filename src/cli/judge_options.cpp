#include "cli/judge_options.h"

#include "cli/model_argument.h"

namespace ganglion::cli {

void JudgeOptions::declare(std::vector<Option>& options) {
  options.insert(options.end(),
                 {{"--no-model", "Decide by the heuristic alone", &no_model},
                  {.names = "--model",
                   .help = "A store name or GGUF file, in place of the default model",
                   .target = &model,
                   .excludes = "--no-model"},
                  {.names = "--recipe",
                   .help = "A recipe or LoRA adapter, in place of the built-in one",
                   .target = &recipe,
                   .excludes = "--no-model"},
                  {.names = "--stock",
                   .help = "Apply no recipe to the model",
                   .target = &stock,
                   .excludes = "--recipe"},
                  {"--threads", "Threads for the model; 0 is one for each usable CPU", &threads,
                   false, 0, llm::ThreadPool::kMaxThreads}});
}

Result<std::unique_ptr<agent::ModelJudge>> JudgeOptions::load(
    std::vector<std::string>& warnings) const {
  if (no_model) return std::unique_ptr<agent::ModelJudge>();
  const auto path = resolve_model(model);
  if (!path.ok() && model.empty()) {
    return failure(path.status().code(), "{} (--no-model works without a model)",
                   path.status().message());
  }
  GANGLION_TRY(path.status());
  // The decision model is nearly always in the store already, and then the base is never opened.
  const auto made = stock ? path : decision_model_from(*path, recipe);
  if (!recipe.empty()) GANGLION_TRY(made.status());
  GANGLION_ASSIGN(const auto loaded, llm::Model::load(made.ok() ? *made : *path));
  if (!made.ok() && !loaded->is_tuned_to_decide()) {
    if (made.status().code() != Code::kMismatch) return made.status();
    warnings.emplace_back(
        "the built-in recipe is not for this model, and an untuned model chooses poorly");
  }
  return agent::ModelJudge::create(loaded, static_cast<size_t>(threads));
}

Result<std::unique_ptr<agent::ModelJudge>> JudgeOptions::load_and_warn() const {
  std::vector<std::string> warnings;
  auto judge = load(warnings);
  for (const std::string& warning : warnings)
    fmt::print(stderr, "ganglion: warning: {}\n", warning);
  return judge;
}

}  // namespace ganglion::cli
