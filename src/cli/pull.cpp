#include "models/pull.h"

#include <memory>

#include "cli/command.h"
#include "cli/model_argument.h"
#include "cli/progress_bar.h"

namespace ganglion::cli {
namespace {

Status run(const models::PullRequest& request) {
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
  return Command{
      "pull",
      "Download a model from Hugging Face and print its path",
      {{"REPOSITORY", "owner/name[:tag]; the tag picks a GGUF file or a type to convert to (q8_0)",
        &request->source},
       {"--force", "Pull it again even if it is in the store", &request->refresh}},
      [request] { return run(*request); }};
});

}  // namespace
}  // namespace ganglion::cli
