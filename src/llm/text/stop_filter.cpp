#include "llm/text/stop_filter.h"

#include <algorithm>
#include <cstdint>

namespace ganglion::llm {

std::string StopFilter::push(std::string_view text) {
  if (has_stopped_) return {};
  held_ += text;
  // The stop that ends first wins, so that it does not matter how the text was cut.
  std::pair<size_t, size_t> end_and_start{SIZE_MAX, 0};
  size_t safe = held_.size();
  for (const std::string& stop : stops_) {
    if (stop.empty()) continue;
    if (const size_t start = held_.find(stop); start != std::string::npos)
      end_and_start = std::min(end_and_start, {start + stop.size(), start});
    for (size_t start = held_.size() - std::min(held_.size(), stop.size()); start < safe; ++start) {
      if (stop.starts_with(std::string_view(held_).substr(start))) safe = start;
    }
  }
  has_stopped_ = end_and_start.first != SIZE_MAX;
  std::string shown = held_.substr(0, has_stopped_ ? end_and_start.second : safe);
  held_.erase(0, has_stopped_ ? held_.size() : safe);
  return shown;
}

}  // namespace ganglion::llm
