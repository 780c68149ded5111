#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "llm/speed.h"

namespace ganglion::cli {

// A private Ollama server on loopback, with a temporary store that holds one model. Both go when
// this does, and the user's own server and store are never touched.
class OllamaPeer {
 public:
  OllamaPeer() = default;
  ~OllamaPeer();
  OllamaPeer(const OllamaPeer&) = delete;
  OllamaPeer& operator=(const OllamaPeer&) = delete;

  struct Request {
    std::string_view prompt;
    size_t tokens = 0;
    size_t threads = 0;
    size_t context = 0;
    std::string_view schema;  // May be empty.
  };
  struct Reply {
    llm::SpeedSample speed;  // Ollama's own times, which leave out its request overhead.
    double seconds = 0;      // As a client sees it.
  };

  // The model is named "bench". `parallel` is OLLAMA_NUM_PARALLEL.
  Status start(const std::string& program, const std::string& model_path, size_t parallel = 1);
  const std::string& version() const { return version_; }
  const std::string& address() const { return address_; }
  pid_t process() const { return server_; }
  // Greedy, without a template.
  Result<Reply> complete(const Request& request) const;
  // Of the server and its runner.
  size_t peak_bytes() const;

 private:
  Result<pid_t> launch(std::vector<std::string> arguments) const;
  Status wait_until_ready();
  std::string log_tail() const;

  std::string folder_;
  std::string address_;
  std::string version_;
  size_t parallel_ = 1;
  pid_t server_ = 0;
};

}  // namespace ganglion::cli
