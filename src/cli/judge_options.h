#pragma once

#include <memory>

#include "agent/reason/model_judge.h"
#include "cli/command.h"

namespace ganglion::cli {

// The options that say who decides.
struct JudgeOptions {
  std::string model;
  std::string recipe;
  bool stock = false;
  bool no_model = false;
  int64_t threads = 0;

  void declare(std::vector<Option>& options);
  // Null for --no-model. Pulls the default model if it is needed and missing.
  Result<std::unique_ptr<agent::ModelJudge>> load(std::vector<std::string>& warnings) const;
  // The same, printing its warnings.
  Result<std::unique_ptr<agent::ModelJudge>> load_and_warn() const;
};

}  // namespace ganglion::cli
