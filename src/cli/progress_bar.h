#pragma once

#include <string>

#include "base/stopwatch.h"
#include "models/progress.h"

namespace ganglion::cli {

// Shows progress on stderr: a bar on a terminal, and otherwise a line every few seconds. Tasks
// under a megabyte are not shown. Pass it on with std::ref.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { end_line(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void operator()(std::string_view task, uint64_t done, uint64_t total);

 private:
  void end_line();

  bool is_terminal_;
  bool line_open_ = false;
  std::string task_;
  uint64_t first_done_ = 0;
  uint64_t shown_done_ = 0;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace ganglion::cli
