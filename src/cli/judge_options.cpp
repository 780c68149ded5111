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
                  {.names = "--adapter",
                   .help = "A LoRA adapter, in place of the built-in one",
                   .target = &adapter,
                   .excludes = "--no-model"},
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
  GANGLION_ASSIGN(auto judge,
                  agent::ModelJudge::load(*path, adapter, static_cast<size_t>(threads)));
  if (!judge->is_tuned()) {
    warnings.emplace_back(
        "the built-in adapter is not for this model, and an untuned model chooses poorly");
  }
  return judge;
}

}  // namespace ganglion::cli
