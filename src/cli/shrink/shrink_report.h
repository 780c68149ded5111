#pragma once

#include <string>

#include "models/shrink/speed.h"

namespace ganglion::cli {

// A model before and after it was shrunk.
struct ShrinkReport {
  std::array<std::string, 2> paths;
  models::ModelPair models;
  std::optional<models::Quality> quality;
  std::optional<std::array<models::Speed, 2>> speed;

  void print_table() const;
  void print_json() const;
};

}  // namespace ganglion::cli
