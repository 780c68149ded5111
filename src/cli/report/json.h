#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

namespace ganglion::cli {

using Json = nlohmann::ordered_json;

inline double rounded(double value) { return std::round(value * 1e6) / 1e6; }
inline Json rounded(const std::optional<double>& value) {
  return value ? Json(rounded(*value)) : Json();
}

}  // namespace ganglion::cli
