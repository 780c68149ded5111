#include "base/timestamp.h"

#include <fmt/core.h>

#include <ctime>

namespace ganglion {

std::string rfc3339(std::chrono::system_clock::time_point time, int decimals) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t seconds = whole.time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  const std::string fraction = fmt::format("{:09}", std::chrono::nanoseconds(time - whole).count());
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{}Z", parts.tm_year + 1900,
                     parts.tm_mon + 1, parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec,
                     fraction.substr(0, decimals));
}

}  // namespace ganglion
