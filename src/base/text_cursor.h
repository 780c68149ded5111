#pragma once

#include <string_view>

namespace ganglion {

// The base of a parser that consumes its text from the front.
class TextCursor {
 protected:
  static constexpr std::string_view kSpace = " \t\r\n";

  explicit TextCursor(std::string_view text) : rest_(text) {}

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  bool accept(std::string_view text) {
    return rest_.starts_with(text) && !take(text.size()).empty();
  }
  void skip_space() { take(rest_.find_first_not_of(kSpace)); }

  std::string_view rest_;
};

}  // namespace ganglion
