#include "serve/schedule/settings.h"

#include "llm/batch/batcher.h"

namespace ganglion::serve {
namespace {

const Config::Registration<ServiceSettings> kRegistration;

constexpr double kYear = 365 * 24 * 3600;

}  // namespace

std::vector<Setting> ServiceSettings::settings() {
  return {
      {"model.preload", "Models, or GGUF files, that load at the start and stay", &preload},
      {"model.memory_budget",
       "For all models and their caches; 0 takes 85% of what the machine and cgroup have free",
       &memory_budget},
      {"model.max_loaded", "The most models in memory at once", &max_loaded, 1, 1024},
      {"model.keep_alive", "How long an idle model stays; negative for ever", &keep_alive, -kYear,
       kYear},
      {"model.ollama_store", "An Ollama store to read in place of the usual one", &ollama_store},
      {"model.registry", "The URL of a mirror of Ollama's registry", &registry},
      {"inference.threads", "0 uses every CPU that affinity and the cgroup allow", &threads, 0,
       llm::ThreadPool::kMaxThreads},
      {"inference.context", "Tokens in a prompt and its reply, unless num_ctx says otherwise",
       &context, 16, 1 << 24},
      {"inference.cache_tokens", "Each model's room for running requests and shared prefixes",
       &cache_tokens, 0, llm::kMaxCacheTokens},
      {"inference.byte_cache", "Keep keys and values in 8 bits, in place of 16", &has_byte_cache},
      {"inference.speculation", "Guess tokens from earlier text; replies stay the same",
       &speculates},
      {"inference.parallel", "Requests that one model runs at once", &parallel, 1,
       llm::Batcher::kMaxRunning},
      {"inference.max_queue", "Requests that may wait; more are refused as busy", &max_queue, 1,
       1 << 14},
      {"inference.max_wait", "How long one may wait before it is refused as busy", &max_wait, 1e-3,
       kYear},
      {"inference.answer_cache", "For answers to repeatable requests; 0 keeps none", &answer_cache},
  };
}

}  // namespace ganglion::serve
