#include "cli/serving.h"

#include <malloc.h>
#include <sys/resource.h>

#include "base/environment.h"
#include "base/log.h"
#include "base/stop_signals.h"
#include "serve/http/access.h"

namespace ganglion::cli {

Status take_environment(Config& config) {
  const auto take_token = [&](const char* variable,
                              std::vector<std::string> permissions) -> Status {
    const std::string token = first_variable({variable});
    if (token.empty()) return {};
    GANGLION_TRY(serve::check_token(token).within(variable));
    config.get<serve::ServerSettings>().tokens.push_back({token, "", std::move(permissions)});
    return {};
  };
  GANGLION_TRY(take_token("GANGLION_TOKEN", {"inference", "read", "models"}));
  GANGLION_TRY(take_token("GANGLION_ADMIN_TOKEN", {"read", "admin"}));
  std::string& registry = config.get<serve::ServiceSettings>().registry;
  if (registry.empty()) registry = first_variable({"GANGLION_REGISTRY"});
  return {};
}

sigset_t prepare_process() {
  const sigset_t signals = block_stop_signals();
  std::signal(SIGPIPE, SIG_IGN);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Left to adapt, this rises until large requests and vocabularies stay resident once freed.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  return signals;
}

void drain(serve::Scheduler& scheduler, Seconds timeout, const sigset_t& signals) {
  using serve::Clock;
  log_event(Level::kInfo, "draining");
  const auto give_up = Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout);
  const timespec no_wait{};
  while (!scheduler.drain(std::min(give_up, Clock::now() + std::chrono::milliseconds(100)))) {
    if (Clock::now() >= give_up || sigtimedwait(&signals, nullptr, &no_wait) > 0)
      return scheduler.abandon();
  }
}

}  // namespace ganglion::cli
