#include "base/json_text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <cmath>

#include "base/text.h"

namespace ganglion {

std::string json_string(std::string_view text) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t";
  constexpr std::string_view kLetters = "\"\\nrt";
  std::string out = "\"";
  while (!text.empty()) {
    utf8proc_int32_t point = 0;
    const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                         static_cast<utf8proc_ssize_t>(text.size()), &point);
    if (length <= 0) {
      out += "\uFFFD";
    } else if (const size_t at = kEscaped.find(text.front()); at != std::string_view::npos) {
      out += {'\\', kLetters[at]};
    } else if (point < ' ' || point == 0x7f || point == 0x85 || point == 0x2028 ||
               point == 0x2029) {
      // Some readers of one record a line also break lines at the last three.
      out += fmt::format("\\u{:04x}", point);
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return out + '"';
}

std::string json_number(double number) {
  return std::isfinite(number) ? fmt::format("{}", number) : "null";
}

std::string json_number(float number) {
  return std::isfinite(number) ? fmt::format("{}", number) : "null";
}

std::string json_list(const std::vector<std::string>& items) {
  return '[' + joined(items, ",") + ']';
}

std::string json_strings(const std::vector<std::string>& texts) {
  std::vector<std::string> items;
  items.reserve(texts.size());
  for (const std::string& text : texts) items.push_back(json_string(text));
  return json_list(items);
}

JsonObject& JsonObject::raw(std::string_view key, std::string_view json) {
  if (!members_.empty()) members_ += ',';
  members_.append(json_string(key)).append(":").append(json);
  return *this;
}

}  // namespace ganglion
