#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace ganglion::models {

// [owner/]model[:tag]. Each part is up to 64 letters, digits, '.', '_' and '-', and starts with a
// letter or digit, so a name is safe in a path and in a URL. The store ignores case.
struct ModelName {
  std::string owner;
  std::string model;
  std::string tag;

  static Result<ModelName> parse(std::string_view text);

  std::string repository() const { return owner.empty() ? model : owner + "/" + model; }
  // The whole name in lowercase.
  std::string text() const;
};

}  // namespace ganglion::models
