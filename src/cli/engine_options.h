#pragma once

#include "cli/command.h"
#include "llm/session.h"

namespace ganglion::cli {

inline Option threads_option(int64_t& threads) {
  return {
      "-t,--threads", "0 uses every CPU allowed", &threads, false, 0, llm::ThreadPool::kMaxThreads};
}

// The two shortcuts that can change a reply, and so are opt-in.

inline Option byte_cache_option(llm::SessionOptions& options) {
  return {"--kv-8bit", "Keep the KV cache in 8 bits, not 16", &options.has_byte_cache};
}

inline Option shortlist_option(llm::SessionOptions& options) {
  return {"--shortlist", "Compute exact logits only for the likeliest tokens of a 4-bit head",
          &options.uses_shortlist};
}

}  // namespace ganglion::cli
