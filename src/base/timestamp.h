#pragma once

#include <chrono>
#include <string>

namespace ganglion {

// "2026-01-01T12:00:08.250Z", with 1 to 9 decimals.
std::string rfc3339(std::chrono::system_clock::time_point time, int decimals = 9);

}  // namespace ganglion
