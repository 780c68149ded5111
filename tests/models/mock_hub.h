#pragma once

#include <mutex>
#include <thread>

#include "base/descriptor.h"
#include "models/hub/hub.h"
#include "tiny_checkpoint.h"

namespace ganglion::models {

// A hub on loopback that serves the same files for any repository. Change its settings only
// between pulls. Faults apply to weights (.safetensors, .gguf and a registry's blobs).
class MockHub {
 public:
  MockHub();
  ~MockHub();

  Hub client() const { return {url_, "secret", {}}; }
  // The heads of the requests so far that hold `text`.
  size_t requests_with(const std::string& text) const;

  Files files = tiny_checkpoint();
  std::string listing;          // Served instead of the true one.
  int refusal = 0;              // An HTTP status for every request.
  size_t cut_after = SIZE_MAX;  // Hang up after this many bytes of a body.
  std::string served_instead;   // Not what the listing promises.
  bool ignores_ranges = false;
  const MockHub* cdn = nullptr;  // Redirect to this one.

 private:
  void serve();
  std::string reply_to(const std::string& request) const;
  std::string true_listing() const;

  Descriptor listener_;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace ganglion::models
