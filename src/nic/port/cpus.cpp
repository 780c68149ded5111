#include "nic/port/cpus.h"

#include <sched.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace ganglion::nic {
namespace {

std::optional<int> parse_number(std::string_view text) {
  text = trimmed(text);
  int number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

}  // namespace

std::vector<int> allowed_cpus() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

Status run_on(const std::vector<int>& cpus) {
  cpu_set_t set{};
  for (const int cpu : cpus) CPU_SET(cpu, &set);
  if (sched_setaffinity(0, sizeof set, &set) == 0) return {};
  return errno_failure("cannot pin a thread to its CPU");
}

Status stay_off(const std::vector<int>& cpus) {
  std::vector<int> others = allowed_cpus();
  for (const int cpu : cpus) std::erase(others, cpu);
  return cpus.empty() || others.empty() ? Status() : run_on(others);
}

Result<std::vector<int>> parse_cpus(std::string_view text) {
  const std::vector<int> allowed = allowed_cpus();
  std::vector<int> cpus;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const std::string_view item = text.substr(start, text.find(',', start) - start);
    start += item.size() + 1;
    const size_t dash = item.find('-');
    const auto first = parse_number(item.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : parse_number(item.substr(dash + 1));
    if (!first || !last || *last < *first) {
      return invalid("'{}' is not a list of CPUs such as 2,4-6", text);
    }
    for (int cpu = *first; cpu <= *last; ++cpu) {
      if (!std::binary_search(allowed.begin(), allowed.end(), cpu)) {
        return invalid("this process may not run on CPU {}", cpu);
      }
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

}  // namespace ganglion::nic
