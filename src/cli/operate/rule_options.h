#pragma once

#include "cli/command.h"
#include "rules/rule.h"

namespace ganglion::cli {

// The options of `rules add` that describe rules.
struct RuleOptions {
  std::string analysis;
  std::string filter;
  std::string action = "drop";
  int64_t packets_per_second = 0;
  int64_t bits_per_second = 0;
  int64_t dscp = -1;
  std::string via;
  std::string device;
  std::string direction;
  bool outer = false;

  void declare(std::vector<Option>& options);
  bool is_given() const { return !analysis.empty() || !filter.empty(); }
  Result<std::vector<rules::Rule>> read() const;
};

}  // namespace ganglion::cli
