#pragma once

#include <string>

#include "llm/speed.h"

namespace ganglion::cli {

// The llama-bench program of llama.cpp or of ik_llama.cpp, which then repacks at run time.
class LlamaBenchPeer {
 public:
  static Result<LlamaBenchPeer> find(const std::string& program);

  std::string name() const { return repacks_ ? "ik_llama.cpp" : "llama.cpp"; }
  // One run of the program. Its own times, in which it neither tokenizes nor samples.
  Result<llm::SpeedSample> complete(const std::string& model, size_t threads, size_t prompt_tokens,
                                    size_t steps, bool times_prefill);
  size_t peak_bytes() const { return peak_bytes_; }

 private:
  std::string program_;
  bool repacks_ = false;
  size_t peak_bytes_ = 0;
};

}  // namespace ganglion::cli
