#pragma once

#include <string>

#include "models/model_writer.h"

namespace ganglion::cli {

// Where a command puts the model that it makes.
struct Destination {
  std::string file;  // Empty means the store.
  std::string name;  // Empty is named after the input.
  bool replace = false;

  // The path to write. A derived name is the input's with `suffix`, and `tag` unless that is
  // empty. Fails on a path that is taken, unless it may be replaced.
  Result<std::string> path_for(const std::string& input, std::string_view suffix,
                               std::string_view tag) const;
  Status write(const std::string& path, const models::ModelWriter& writer) const;
};

}  // namespace ganglion::cli
