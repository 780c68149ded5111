#include "llm/text/utf8.h"

#include <utf8proc.h>

#include <bit>
#include <utility>

namespace ganglion::llm {

std::string valid_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    utf8proc_int32_t point = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(bytes.data()),
                                         static_cast<utf8proc_ssize_t>(bytes.size()), &point);
    text += length > 0 ? bytes.substr(0, length) : "\uFFFD";
    bytes.remove_prefix(length > 0 ? length : 1);
  }
  return text;
}

std::string Utf8Stream::push(std::string_view bytes) {
  held_ += bytes;
  size_t ready = held_.size();
  for (size_t back = 1; back <= 3 && back <= held_.size(); ++back) {
    // A first byte's leading ones give the character's length; a continuation byte has one.
    const size_t length = std::countl_one(static_cast<uint8_t>(held_[held_.size() - back]));
    if (length == 1) continue;
    if (length > back) ready -= back;
    break;
  }
  std::string text = valid_utf8(std::string_view(held_).substr(0, ready));
  held_.erase(0, ready);
  return text;
}

std::string Utf8Stream::finish() { return valid_utf8(std::exchange(held_, {})); }

}  // namespace ganglion::llm
