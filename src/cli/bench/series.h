#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

namespace ganglion::cli {

// One figure, measured once in each round.
class Series {
 public:
  void add(double value) {
    sorted_.insert(std::upper_bound(sorted_.begin(), sorted_.end(), value), value);
  }
  bool empty() const { return sorted_.empty(); }
  double median() const {
    return (sorted_[sorted_.size() / 2] + sorted_[(sorted_.size() - 1) / 2]) / 2;
  }
  // "median (min-max)".
  std::string text(int decimals = 1) const {
    if (empty()) return "-";
    return fmt::format("{1:.{0}f} ({2:.{0}f}-{3:.{0}f})", decimals, median(), sorted_.front(),
                       sorted_.back());
  }
  std::string json() const {
    if (empty()) return "null";
    return fmt::format(R"({{"median": {:.3f}, "min": {:.3f}, "max": {:.3f}}})", median(),
                       sorted_.front(), sorted_.back());
  }

 private:
  std::vector<double> sorted_;
};

}  // namespace ganglion::cli
