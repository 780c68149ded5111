#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace ganglion::models {

// Told, many times a second, how many bytes of a task are done.
using Progress = std::function<void(std::string_view task, uint64_t done, uint64_t total)>;

inline void ignore_progress(std::string_view, uint64_t, uint64_t) {}

}  // namespace ganglion::models
