#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ganglion {

// Reads a file that a person typed, whatever editor saved it or page it was pasted from.
class TypedLines {
 public:
  explicit TypedLines(std::string_view text) : rest_(text) {}

  // The next line that is neither blank nor a # comment: trimmed, and with plain spaces.
  std::optional<std::string> next();
  // That line's number, from 1.
  size_t number() const { return number_; }

 private:
  std::string_view rest_;
  size_t number_ = 0;
};

}  // namespace ganglion
