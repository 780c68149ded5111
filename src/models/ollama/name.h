#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace ganglion::models {

// [[host/]namespace/]model[:tag], as Ollama spells it. No part is empty, starts with a dot or holds
// a slash, so a name is safe in a path and in a URL. Stores ignore case.
struct OllamaName {
  static constexpr std::string_view kDefaultHost = "registry.ollama.ai";

  std::string host{kDefaultHost};
  std::string space = "library";
  std::string model;
  std::string tag = "latest";

  static Result<OllamaName> parse(std::string_view text);

  // Without the default host and namespace: "qwen2.5:0.5b".
  std::string text() const;
  // The same for every spelling of the name.
  std::string key() const;
  std::string path() const { return host + "/" + space + "/" + model + "/" + tag; }
};

}  // namespace ganglion::models
