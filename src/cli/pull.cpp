#include "models/pull.h"

#include <algorithm>
#include <memory>

#include "base/environment.h"
#include "cli/command.h"
#include "cli/model_argument.h"
#include "cli/progress_bar.h"
#include "models/catalog.h"

namespace ganglion::cli::pull_command {
namespace {

Status pull_from_registry(const models::PullRequest& request) {
  GANGLION_ASSIGN(const auto catalog, open_catalog());
  if (const auto stored = catalog->find(request.source);
      request.refresh || !stored.ok() || !(*stored)->store) {
    ProgressBar bar;
    models::Registry registry{first_variable({"GANGLION_REGISTRY"}),
                              request.source.starts_with("http://")};
    registry.report = [&](const models::PullStep& step) {
      if (step.total > 0) bar(step.status, step.completed, step.total);
    };
    GANGLION_TRY(catalog->pull(registry, request.source));
  }
  GANGLION_ASSIGN(const models::Card card, catalog->find(request.source));
  fmt::print("{}\n", card->weights_path);
  return {};
}

Status run(const models::PullRequest& request) {
  // "owner/name" has always meant Hugging Face.
  if (std::count(request.source.begin(), request.source.end(), '/') != 1)
    return pull_from_registry(request);
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  ProgressBar bar;
  GANGLION_ASSIGN(const std::string path,
                  models::pull(store, models::Hub::from_environment(), request, std::ref(bar)));
  if (const auto made = decision_model_from(path); made.status().code() != Code::kMismatch) {
    GANGLION_TRY(made.status().within("making the decision model"));
  }
  fmt::print("{}\n", path);
  return {};
}

const Registration kPull([] {
  const auto request = std::make_shared<models::PullRequest>();
  return Command{"pull",
                 "Download a model from Hugging Face or an Ollama registry, and print its path",
                 {{"REPOSITORY",
                   "Hugging Face's owner/name[:tag], where the tag picks a GGUF file or a type to "
                   "convert to (q8_0); or Ollama's name[:tag] or host/namespace/name[:tag]",
                   &request->source},
                  {"--force", "Pull it again even if it is in the store", &request->refresh}},
                 [request] { return run(*request); }};
});

}  // namespace
}  // namespace ganglion::cli::pull_command
