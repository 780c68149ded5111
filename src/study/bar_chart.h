#pragma once

#include <string>
#include <vector>

#include "study/interval.h"

namespace ganglion::study {

// Groups of horizontal bars on one axis that starts at zero.
struct BarChart {
  enum class Fill : uint8_t { kSolid, kPale, kOutline };

  struct Bar {
    std::string label;
    std::optional<Interval> value;  // Without one, only the text is drawn.
    std::string text;
    size_t colour = 0;
    Fill fill = Fill::kSolid;
  };
  struct Group {
    std::string heading;
    std::vector<Bar> bars;
  };

  std::string title;
  std::string subtitle;
  std::string unit;
  double scale = 1;  // From values to that unit.
  std::vector<Group> groups;
  std::vector<std::string> footnotes;

  // Needs no fonts, scripts or styles from outside.
  std::string svg() const;
};

}  // namespace ganglion::study
