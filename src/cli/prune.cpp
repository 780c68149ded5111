#include <tuple>

#include "cli/shrink/shrink_job.h"
#include "models/shrink/pruning.h"
#include "models/shrink/vocabulary_trim.h"

namespace ganglion::cli::prune_command {
namespace {

// How many to keep. 0 keeps all.
struct Targets {
  int64_t layers = 0;
  int64_t channels = 0;
  int64_t vocabulary = 0;
};

struct Arguments {
  ShrinkOptions shared;
  Targets targets;
};

// A tenth fewer layers and channels.
Targets default_targets(const llm::Shape& shape, size_t step) {
  return {static_cast<int64_t>(shape.layers - shape.layers / 10),
          static_cast<int64_t>(shape.ffn_width * 9 / 10 / step * step)};
}

// The same, with 0 for each that removes nothing.
Result<Targets> checked(Targets targets, const llm::Model& model) {
  const llm::Shape& shape = model.shape();
  const size_t step = models::channel_step(model);
  const auto is_empty = [&] { return targets.layers + targets.channels + targets.vocabulary == 0; };
  if (is_empty()) targets = default_targets(shape, step);
  for (const auto& [flag, target, count] :
       {std::tuple{"--layers", &targets.layers, shape.layers},
        {"--channels", &targets.channels, shape.ffn_width},
        {"--vocabulary", &targets.vocabulary, shape.vocabulary}}) {
    if (static_cast<size_t>(*target) > count)
      return invalid("{} is {}, and the model has only {}", flag, *target, count);
    if (static_cast<size_t>(*target) == count) *target = 0;
  }
  if (targets.channels % step != 0)
    return invalid("--channels must be a multiple of {} for this model", step);
  if (is_empty()) return invalid("that would remove nothing");
  return targets;
}

Status run(const Arguments& arguments) {
  ShrinkJob job(arguments.shared);
  GANGLION_TRY(job.open("-pruned", ""));
  GANGLION_ASSIGN(const Targets targets, checked(arguments.targets, job.model()));
  models::Edits edits;
  if (targets.vocabulary != 0) {
    GANGLION_ASSIGN(edits.tokens,
                    models::choose_tokens(job.model(), job.calibration_text(), targets.vocabulary));
  }
  if (targets.layers != 0 || targets.channels != 0) {
    GANGLION_ASSIGN(models::Activations activations, job.calibrate(nullptr));
    if (targets.layers != 0) edits.layers = models::choose_layers(activations, targets.layers);
    if (targets.channels != 0)
      edits.channels = models::choose_channels(job.model(), activations, targets.channels);
    // The down projection's blocks shift as columns go, so it is rounded again.
    edits.importance = std::move(activations.importance);
  }
  return job.finish(edits);
}

const Registration kPrune([] {
  const auto arguments = std::make_shared<Arguments>();
  Targets& targets = arguments->targets;
  return Command{
      "prune", "Remove a model's least important parts (by default a tenth of layers and channels)",
      arguments->shared.declare(
          {{"--layers", "How many layers to keep", &targets.layers, false, 1},
           {"--channels", "How many feed-forward channels to keep in each", &targets.channels,
            false, 1},
           {"--vocabulary", "How many tokens to keep", &targets.vocabulary, false, 1}}),
      [arguments] { return run(*arguments); }};
});

}  // namespace
}  // namespace ganglion::cli::prune_command
