#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ganglion::llm {

// Ends a stream of text before the first of some strings.
class StopFilter {
 public:
  // `stops` must outlive this. An empty one is ignored.
  explicit StopFilter(std::span<const std::string> stops) : stops_(stops) {}

  // What can be shown now. Text that may be the start of a stop is held back.
  std::string push(std::string_view text);
  std::string finish() { return std::move(held_); }
  bool has_stopped() const { return has_stopped_; }

 private:
  std::span<const std::string> stops_;
  std::string held_;
  bool has_stopped_ = false;
};

}  // namespace ganglion::llm
