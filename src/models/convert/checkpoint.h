#pragma once

#include <map>
#include <string>
#include <string_view>

#include "models/json.h"

namespace ganglion::models {

// A model as transformers saves it: the path of each file, by its name in the repository.
struct Checkpoint {
  std::map<std::string, std::string> paths;

  // Whether conversion reads a file of this name.
  static bool needs(std::string_view name);
  static bool is_weights(std::string_view name);

  bool has(const std::string& name) const { return paths.contains(name); }
  // Both read at most 64 MB.
  Result<std::string> read_text(const std::string& name) const;
  Result<Json> read_json(const std::string& name) const;
};

}  // namespace ganglion::models
