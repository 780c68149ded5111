#pragma once

#include "base/config.h"

namespace ganglion::serve {

// The `model` and `inference` sections. settings() says what each value means.
struct ServiceSettings : ConfigSection {
  std::vector<std::string> preload;
  ByteSize memory_budget;
  int64_t max_loaded = 8;
  Seconds keep_alive{300};
  std::string ollama_store;
  std::string registry;

  int64_t threads = 0;
  int64_t context = 4096;
  int64_t cache_tokens = 16384;
  bool has_byte_cache = false;
  bool speculates = true;
  int64_t parallel = 16;
  int64_t max_queue = 256;
  Seconds max_wait{300};
  ByteSize answer_cache{32 << 20};

  std::vector<Setting> settings() override;
};

}  // namespace ganglion::serve
