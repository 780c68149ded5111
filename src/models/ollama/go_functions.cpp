#include "models/ollama/go_functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

namespace ganglion::models::go {
namespace {

using llm::jinja::Dict;
using llm::jinja::Error;
using llm::jinja::List;
using llm::jinja::Value;

std::string go_json(const Value& value) {
  if (value.as<llm::jinja::Undefined>() != nullptr) return "null";
  std::string json;
  for (const char c : value.json(Value::kCompact)) {
    const bool is_markup = c == '<' || c == '>' || c == '&';
    json += is_markup ? fmt::format("\\u{:04x}", static_cast<int>(c)) : std::string(1, c);
  }
  return json;
}

std::string date_of(std::time_t time) {
  std::tm parts{};
  localtime_r(&time, &parts);
  return fmt::format("{}-{:02}-{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
}

int64_t length_of(const Value& value) {
  if (const auto* text = value.as<std::string>()) return std::ssize(*text);
  if (const auto* dict = value.as<Dict>()) return std::ssize(*dict);
  return value.as<llm::jinja::Undefined>() != nullptr ? 0 : std::ssize(value.expect<List>("len"));
}

// What a message or tool leaves out stands for Go's zero value.
bool equal(const Value& a, const Value& b) {
  const auto is_absent = [](const Value& value) {
    return value.as<llm::jinja::Undefined>() != nullptr;
  };
  return is_absent(a) || is_absent(b) ? !a.truthy() && !b.truthy() : a.equals(b);
}

Value slice(const List& arguments) {
  const int64_t length = length_of(arguments[0]);
  const int64_t start = arguments.size() > 1 ? arguments[1].expect<int64_t>("slice") : 0;
  const int64_t end = arguments.size() > 2 ? arguments[2].expect<int64_t>("slice") : length;
  if (start < 0 || start > end || end > length) throw Error("a slice is out of range");
  if (const auto* text = arguments[0].as<std::string>()) return {text->substr(start, end - start)};
  const auto& list = arguments[0].expect<List>("slice");
  return {List(list.begin() + start, list.begin() + end)};
}

Value index(const List& arguments) {
  const Value* value = arguments.data();
  for (size_t i = 1; i < arguments.size(); ++i) {
    const bool is_list = value->as<List>() != nullptr;
    value = value->find(arguments[i]);
    if (is_list && (value == nullptr || arguments[i].expect<int64_t>("index") < 0))
      throw Error("an index is out of range");
    if (value == nullptr) return {};
  }
  return *value;
}

// A space goes between two operands if neither is a string.
std::string print(const List& arguments) {
  std::string text;
  bool was_string = true;
  for (const Value& argument : arguments) {
    const bool is_string = argument.as<std::string>() != nullptr;
    text += (is_string || was_string ? "" : " ") + printed(argument);
    was_string = is_string;
  }
  return text;
}

std::string print_formatted(const List& arguments) {
  const auto& format = arguments[0].expect<std::string>("printf");
  std::string text;
  for (size_t at = 0, next = 1; at < format.size(); ++at) {
    const bool is_verb = format[at] == '%';
    at += is_verb ? 1 : 0;
    if (!is_verb || format[at] == '%') {
      text += format[at];
    } else if (std::string_view("svdq").find(format[at]) > 3 || next == arguments.size()) {
      throw Error("printf takes only %s, %v, %d and %q, each with a value");
    } else {
      const Value word{printed(arguments[next++])};
      text += format[at] == 'q' ? word.json() : word.text();
    }
  }
  return text;
}

bool compare(const std::string& name, const Value& a, const Value& b) {
  if (name == "ne") return !equal(a, b);
  const auto order = a.as<std::string>() != nullptr
                         ? a.expect<std::string>(name) <=> b.expect<std::string>(name)
                         : a.expect<int64_t>(name) <=> b.expect<int64_t>(name);
  return std::is_eq(order) ? name[1] == 'e' : std::is_lt(order) == (name[0] == 'l');
}

}  // namespace

bool is_function(std::string_view name) {
  constexpr std::array<std::string_view, 17> kNames{
      "and", "or",    "not",   "eq",    "ne",     "lt",   "le",          "gt",           "ge",
      "len", "index", "slice", "print", "printf", "json", "currentDate", "yesterdayDate"};
  return std::find(kNames.begin(), kNames.end(), name) != kNames.end();
}

Value call(const std::string& name, const List& arguments) {
  const size_t count = arguments.size();
  if (name == "currentDate") return {date_of(std::time(nullptr))};
  if (name == "yesterdayDate") return {date_of(std::time(nullptr) - 24 * 3600)};
  if (name == "print") return {print(arguments)};
  if (name == "printf" && count >= 1) return {print_formatted(arguments)};
  if (name == "index" && count >= 1) return index(arguments);
  if (name == "slice" && count >= 1 && count <= 3) return slice(arguments);
  if (name == "not" && count == 1) return {!arguments[0].truthy()};
  if (name == "len" && count == 1) return {length_of(arguments[0])};
  if (name == "json" && count == 1) return {go_json(arguments[0])};
  if (name == "eq" && count >= 2) {
    return {std::any_of(arguments.begin() + 1, arguments.end(),
                        [&](const Value& other) { return equal(arguments[0], other); })};
  }
  if (name.size() == 2 && count == 2) return {compare(name, arguments[0], arguments[1])};
  throw Error("wrong number of arguments for " + name);
}

std::string printed(const Value& value) {
  const bool is_plain =
      value.as<std::string>() != nullptr || value.as<llm::jinja::Undefined>() != nullptr;
  return is_plain ? value.text() : go_json(value);
}

}  // namespace ganglion::models::go
