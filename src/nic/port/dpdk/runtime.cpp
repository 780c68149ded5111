#include "nic/port/dpdk/runtime.h"

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>

#include <algorithm>

#include "nic/device/sysfs.h"
#include "nic/port/cpus.h"

namespace ganglion::nic {
namespace {

Status initialise(const std::vector<std::string>& more) {
  const auto is_given = [&](std::string_view option) {
    return std::any_of(more.begin(), more.end(),
                       [&](const std::string& word) { return word.starts_with(option); });
  };
  const std::vector<int> cpus = allowed_cpus();
  // DPDK keeps pointers into its arguments. Allowing an address where there is no device stops it
  // from taking all the devices that it can.
  static std::vector<std::string> words;
  words = {"ganglion", "--no-telemetry", "--log-level=*:error",
           fmt::format("--lcores=0@{}", cpus.front()), "--allow=ffff:ff:1f.7"};
  if (is_given("--no-huge") || free_huge_bytes(Sysfs()) < kDpdkHugeBytes) {
    words.insert(words.end(), {"--no-huge", "--no-shconf"});
    if (!is_given("-m")) words.emplace_back("-m512");
  } else {
    words.emplace_back("--in-memory");
  }
  words.insert(words.end(), more.begin(), more.end());
  std::vector<char*> arguments(words.size() + 1);
  std::transform(words.begin(), words.end(), arguments.begin(),
                 [](std::string& word) { return word.data(); });

  rte_openlog_stream(stderr);
  const bool started = rte_eal_init(static_cast<int>(words.size()), arguments.data()) >= 0;
  const int error = -rte_errno;
  // The EAL pins its caller, and threads started later would inherit that.
  GANGLION_TRY(run_on(cpus));
  return started ? Status() : dpdk_failure("cannot start DPDK", error);
}

class Membership {
 public:
  // If DPDK has no room for another thread, this one works without caches.
  Membership() : registered_(rte_lcore_id() == LCORE_ID_ANY && rte_thread_register() == 0) {}
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership() {
    if (registered_) rte_thread_unregister();
  }

 private:
  bool registered_;
};

}  // namespace

Status start_dpdk(const std::vector<std::string>& more_arguments) {
  static const Status status = initialise(more_arguments);
  return status;
}

void join_dpdk() { thread_local const Membership membership; }

Status dpdk_failure(std::string_view what, int error) {
  return failure(Code::kSystem, "{}: {}", what, rte_strerror(-error));
}

}  // namespace ganglion::nic
