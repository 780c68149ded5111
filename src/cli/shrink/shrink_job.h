#pragma once

#include "cli/command.h"
#include "cli/shrink/destination.h"
#include "models/shrink/activations.h"

namespace ganglion::cli {

// The arguments that `quantize` and `prune` share.
struct ShrinkOptions {
  std::string model;
  std::string calibration;
  std::string evaluation;
  Destination destination;
  int64_t threads = 0;
  bool no_measure = false;
  bool json = false;

  // These, with a command's own after the MODEL.
  std::vector<Option> declare(const std::vector<Option>& own);
};

// The steps that `quantize` and `prune` share. `options` must outlive it.
class ShrinkJob {
 public:
  explicit ShrinkJob(const ShrinkOptions& options)
      : options_(options), pool_(static_cast<size_t>(options.threads)) {}

  // Comes first, and checks every argument that it can before the slow work. `suffix` and `tag`
  // are Destination::path_for()'s.
  Status open(std::string_view suffix, std::string_view tag);

  const llm::Model& model() const { return *model_; }
  const std::string& calibration_text() const { return calibration_; }
  Result<models::Activations> calibrate(const std::shared_ptr<const llm::Adapter>& adapter);
  // Writes the result, compares it with the input, and prints the report.
  Status finish(const models::Edits& edits);

 private:
  const ShrinkOptions& options_;
  llm::ThreadPool pool_;
  std::string input_;
  std::string output_;
  std::string calibration_;
  std::string evaluation_;
  std::shared_ptr<const llm::Model> model_;
};

}  // namespace ganglion::cli
