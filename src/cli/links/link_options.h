#pragma once

#include "cli/command.h"
#include "serve/remote/settings.h"

namespace ganglion::cli {

// The flags for remote models, advice and the fleet.
struct LinkOptions {
  remote::LinkSettings flags;
  std::string provider;
  std::string sure_from;

  // `serve` only advises, and `run` also asks.
  void declare_advising(std::vector<Option>& options);
  void declare_asking(std::vector<Option>& options);
  // Flags override the file.
  Status apply_to(remote::LinkSettings& settings) const;
};

}  // namespace ganglion::cli
