#include "base/status.h"

#include <cerrno>
#include <system_error>

namespace ganglion {

Status Status::within(std::string_view context) const {
  return ok() ? Status() : failure(code_, "{}: {}", context, message_);
}

Status errno_failure(std::string_view what) {
  const int error = errno;
  return failure(error == ENOENT ? Code::kNotFound : Code::kSystem, "{}: {}", what,
                 std::generic_category().message(error));
}

}  // namespace ganglion
