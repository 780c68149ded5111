#pragma once

#include <string>
#include <string_view>

namespace ganglion::llm {

// Each byte that is not part of a valid character becomes U+FFFD.
std::string valid_utf8(std::string_view bytes);

// Turns bytes that arrive in arbitrary pieces into valid UTF-8.
class Utf8Stream {
 public:
  // What can be shown now. The start of an unfinished character is held back.
  std::string push(std::string_view bytes);
  std::string finish();

 private:
  std::string held_;
};

}  // namespace ganglion::llm
