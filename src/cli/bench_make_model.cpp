#include <memory>

#include "cli/command.h"
#include "cli/progress_bar.h"
#include "models/random_model.h"

namespace ganglion::cli::bench_make_model_command {
namespace {

struct Arguments {
  std::string shape;
  std::string file;
  std::string type = "q4_k_m";
};

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(const models::FileType type, models::FileType::named(arguments.type));
  ProgressBar bar;
  return models::write_model_file(arguments.file, [&](const llm::ByteSink& sink) {
    return models::write_random_model(arguments.shape, type, sink, std::ref(bar));
  });
}

const Registration kBenchMakeModel([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{
      "bench make-model",
      "Write random weights in a published model's shape, to measure without a download",
      {{"SHAPE", "Such as qwen2.5:0.5b, llama3.2:1b or gemma2:9b", &arguments->shape, true},
       {"FILE", "The GGUF file to write", &arguments->file, true},
       {"--type", "Such as q4_0, q4_k_m or q8_0", &arguments->type}},
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli::bench_make_model_command
