#include "cli/shrink/shrink_job.h"
#include "llm/transformer/weights.h"
#include "models/recipe.h"

namespace ganglion::cli::quantize_command {
namespace {

struct Arguments {
  ShrinkOptions shared;
  std::string type = "q4_k_m";
  std::string recipe;
  bool no_calibration = false;
};

bool has_few_bits(llm::TensorType type) {
  return llm::is_quantized(type) && type != llm::TensorType::kQ8_0;
}

Status run(const Arguments& arguments) {
  GANGLION_ASSIGN(const models::FileType type, models::FileType::named(arguments.type));
  ShrinkJob job(arguments.shared);
  GANGLION_TRY(job.open(arguments.recipe.empty() ? "" : "-tuned", type.tag));
  models::Edits edits;
  if (!arguments.recipe.empty()) {
    GANGLION_ASSIGN(const models::Recipe recipe, models::Recipe::load(arguments.recipe));
    GANGLION_TRY(recipe.fits(job.model()));
    edits = recipe.edits();
  }
  edits.type = type;
  if (const auto from = job.model().weights().stored(0, llm::kGate).type; has_few_bits(from)) {
    fmt::print(stderr,
               "warning: the input is already {}; one in F16 or Q8_0 would give a better result\n",
               llm::info(from).name);
  }
  if (arguments.no_calibration || !has_few_bits(type.usual)) {
    edits.importance.clear();
  } else if (edits.importance.empty() || !arguments.shared.calibration.empty()) {
    GANGLION_ASSIGN(models::Activations activations, job.calibrate(edits.adapter));
    edits.importance = std::move(activations.importance);
  }
  return job.finish(edits);
}

const Registration kQuantize([] {
  const auto arguments = std::make_shared<Arguments>();
  return Command{
      "quantize", "Store a model's weights in fewer bits, and compare it with the original",
      arguments->shared.declare(
          {{.names = "--no-calibration",
            .help = "Use no importance matrix",
            .target = &arguments->no_calibration,
            .excludes = "--calibration"},
           {"--type", "q8_0, q5_0, q4_0, q4_k_m, f16, bf16 or f32", &arguments->type},
           {"--recipe", "Also apply this recipe, or merge this LoRA adapter", &arguments->recipe}}),
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli::quantize_command
