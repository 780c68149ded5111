#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/status.h"
#include "cli/bench/speed_sample.h"

namespace ganglion::cli {

// A private Ollama server on loopback, with a temporary store that holds one model. Both go when
// this does, and the user's own server and store are never touched.
class OllamaPeer {
 public:
  OllamaPeer() = default;
  ~OllamaPeer();
  OllamaPeer(const OllamaPeer&) = delete;
  OllamaPeer& operator=(const OllamaPeer&) = delete;

  Status start(const std::string& program, const std::string& model_path);
  const std::string& version() const { return version_; }
  // Greedy, without a template. The times are Ollama's own, which leave out its request overhead.
  Result<SpeedSample> complete(const std::string& prompt, size_t tokens, size_t threads,
                               size_t context) const;

 private:
  Result<pid_t> spawn(std::vector<std::string> arguments) const;
  Status wait_until_ready();
  std::string log_tail() const;

  std::string folder_;
  std::string address_;
  std::string version_;
  pid_t server_ = 0;
};

}  // namespace ganglion::cli
