#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace ganglion {

// Writing JSON without building a document first.

// Invalid UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);
// What is not finite becomes null.
std::string json_number(double number);
std::string json_number(float number);
// `items` are JSON already.
std::string json_list(const std::vector<std::string>& items);
std::string json_strings(const std::vector<std::string>& texts);

class JsonObject {
 public:
  // `json` is JSON already.
  JsonObject& raw(std::string_view key, std::string_view json);

  JsonObject& add(std::string_view key, std::string_view text) {
    return raw(key, json_string(text));
  }
  JsonObject& add(std::string_view key, const JsonObject& object) { return raw(key, object.str()); }
  template <std::floating_point Number>
  JsonObject& add(std::string_view key, Number number) {
    return raw(key, json_number(number));
  }
  template <std::integral Whole>
  JsonObject& add(std::string_view key, Whole whole) {
    if constexpr (std::same_as<Whole, bool>) {
      return raw(key, whole ? "true" : "false");
    } else {
      return raw(key, std::to_string(whole));
    }
  }
  // Leaves out an empty text or a zero.
  template <typename Value>
  JsonObject& add_if_any(std::string_view key, const Value& value) {
    return value == Value() ? *this : add(key, value);
  }

  std::string str() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

}  // namespace ganglion
