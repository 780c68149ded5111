#include "llm/text/jinja/value.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace ganglion::llm::jinja {
namespace {

std::string quoted(const std::string& text) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t\b\f";
  constexpr std::string_view kLetters = "\"\\nrtbf";
  std::string out = "\"";
  for (const char c : text) {
    if (const size_t at = kEscaped.find(c); at != std::string_view::npos) {
      out += {'\\', kLetters[at]};
    } else if (static_cast<uint8_t>(c) < ' ') {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out + '"';
}

// Calls visit(key, child) for a container's children. A list's keys are null.
template <typename Visit>
void for_children(const Value& value, const Visit& visit) {
  if (const auto* list = value.as<List>()) {
    for (const Value& child : *list) visit(nullptr, child);
  } else if (const auto* dict = value.as<Dict>()) {
    for (const auto& [key, child] : *dict) visit(&key, child);
  }
}

}  // namespace

bool Value::equals(const Value& other) const {
  if (data.index() != other.data.index()) return false;
  if (as<List>() != nullptr || as<Dict>() != nullptr) return json() == other.json();
  return text() == other.text();
}

std::string Value::kind() const {
  constexpr std::array<const char*, 8> kKinds{"an undefined value", "none",      "a boolean",
                                              "a number",           "a string",  "a list",
                                              "a mapping",          "a fraction"};
  return kKinds[data.index()];
}

bool Value::truthy() const {
  if (const auto* flag = as<bool>()) return *flag;
  if (const auto* number = as<int64_t>()) return *number != 0;
  if (const auto* fraction = as<double>()) return *fraction != 0;
  if (const auto* string = as<std::string>()) return !string->empty();
  if (const auto* list = as<List>()) return !list->empty();
  return as<Dict>() != nullptr && !as<Dict>()->empty();
}

std::string Value::text() const {
  if (as<Undefined>() != nullptr) return "";
  if (as<std::nullptr_t>() != nullptr) return "None";
  if (const auto* flag = as<bool>()) return *flag ? "True" : "False";
  if (const auto* number = as<int64_t>()) return std::to_string(*number);
  if (const auto* fraction = as<double>()) {
    const std::string digits = fmt::format("{}", *fraction);
    return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  }
  return expect<std::string>("printing");
}

std::string Value::json(int64_t indent, int64_t level) const {
  if (as<std::nullptr_t>() != nullptr) return "null";
  if (const auto* flag = as<bool>()) return *flag ? "true" : "false";
  if (as<int64_t>() != nullptr || as<double>() != nullptr) return text();
  const bool is_list = as<List>() != nullptr;
  if (!is_list && as<Dict>() == nullptr) return quoted(expect<std::string>("tojson"));
  const auto line = [&](int64_t steps) {
    return indent < 0 ? "" : '\n' + std::string(indent * steps, ' ');
  };
  const char* colon = indent == kCompact ? ":" : ": ";
  std::string body;
  for_children(*this, [&](const std::string* key, const Value& child) {
    if (!body.empty()) body += indent < 0 && indent != kCompact ? ", " : ",";
    body += line(level + 1) + (key != nullptr ? quoted(*key) + colon : "") +
            child.json(indent, level + 1);
  });
  if (!body.empty()) body += line(level);
  return is_list ? '[' + body + ']' : '{' + body + '}';
}

size_t Value::cost() const {
  size_t total = sizeof(Value) + (as<std::string>() != nullptr ? as<std::string>()->size() : 0);
  for_children(*this, [&](const std::string* key, const Value& child) {
    total += child.cost() + (key != nullptr ? key->size() : 0);
  });
  return total;
}

size_t Value::depth() const {
  size_t deepest = 0;
  for_children(*this, [&](const std::string*, const Value& child) {
    deepest = std::max(deepest, child.depth() + 1);
  });
  return deepest;
}

const Value* Value::find(const Value& key) const {
  if (as<Undefined>() != nullptr) throw Error("an undefined value has no members");
  if (as<std::string>() != nullptr && key.as<int64_t>() != nullptr)
    throw Error("indexing a string is not supported");
  if (const auto* list = as<List>(); list != nullptr && key.as<int64_t>() != nullptr) {
    const int64_t index = *key.as<int64_t>() + (*key.as<int64_t>() < 0 ? std::ssize(*list) : 0);
    return index >= 0 && index < std::ssize(*list) ? &(*list)[index] : nullptr;
  }
  if (const auto* dict = as<Dict>(); dict != nullptr && key.as<std::string>() != nullptr) {
    for (const auto& [name, child] : *dict) {
      if (name == *key.as<std::string>()) return &child;
    }
  }
  return nullptr;
}

}  // namespace ganglion::llm::jinja
