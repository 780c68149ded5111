#pragma once

#include <functional>

#include "models/catalog.h"

namespace ganglion::study {

// A model's weights on this machine.
struct Weights {
  std::string path;
  std::string description;    // Differs between files.
  uint64_t bytes_needed = 0;  // By one server.
  // What the chat template puts around a message. Every local server gets the same raw text.
  std::string before;
  std::string after;
};

// A model of the experiment.
struct Subject {
  std::string argument;  // A name or a path.
  std::string name;      // For a path, the file's name without ".gguf".

  static Subject of(const std::string& argument);
  bool is_file() const { return name != argument; }
};

struct WeightsSource {
  const models::Catalog& catalog;
  // Fetches a missing model, unless it is larger than the given bytes. May be empty.
  std::function<Status(const std::string& name, uint64_t most_bytes)> pull;

  // The failure is the reason to skip the model.
  Result<Weights> find(const Subject& subject, size_t context, uint64_t memory) const;
};

Status too_large(uint64_t needed, uint64_t memory);

}  // namespace ganglion::study
