#include "models/import.h"

#include <memory>

#include "cli/command.h"
#include "cli/progress_bar.h"

namespace ganglion::cli::import_command {
namespace {

Status run(const models::ImportRequest& request) {
  GANGLION_ASSIGN(const models::Store store, models::Store::from_environment());
  ProgressBar bar;
  GANGLION_ASSIGN(const std::string path, models::import_model(store, request, std::ref(bar)));
  fmt::print("{}\n", path);
  return {};
}

const Registration kImport([] {
  const auto request = std::make_shared<models::ImportRequest>();
  return Command{
      "import",
      "Add a local model to the store and print its path",
      {{"PATH", "A GGUF file, or a folder with safetensors weights", &request->path, true},
       {"--name", "Its name in the store (default: the file's or folder's)", &request->name},
       {"--type",
        "What to convert a folder to: q8_0 (default), q5_0, q4_0, q4_k_m, f16, bf16 or f32",
        &request->type},
       {"--force", "Replace a model of the same name", &request->replace}},
      [request] { return run(*request); }};
});

}  // namespace
}  // namespace ganglion::cli::import_command
