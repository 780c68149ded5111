#pragma once

#include <cstddef>
#include <string>

#include "base/status.h"

namespace ganglion {

// The whole content of a file or pipe. More than `max_bytes` is an error, never a silent cut.
Result<std::string> read_file(const std::string& path, size_t max_bytes);

// A token or key: the file's text without the space around it, which must leave something.
Result<std::string> read_secret(const std::string& path);

}  // namespace ganglion
