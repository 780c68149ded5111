#include "llm/text/jinja/builtins.h"

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.h"

namespace ganglion::llm::jinja {
namespace {

using std::string;

constexpr int64_t kMaxInteger = INT32_MAX;  // So that no operation can overflow 64 bits.
constexpr size_t kMaxNeedleBytes = 256;     // Searching and joining cost the product of two sizes.
constexpr int64_t kMaxIndent = 8;
constexpr size_t kMaxItems = 1 << 16;

const string& short_string(const Value& value, const string& operation) {
  const auto& text = value.expect<string>(operation);
  if (text.size() > kMaxNeedleBytes) throw Error("a string is too long for " + operation);
  return text;
}

bool contains(const Value& container, const Value& item) {
  if (container.as<Undefined>() != nullptr) return false;
  if (const auto* text = container.as<string>())
    return text->find(short_string(item, "in")) != string::npos;
  if (container.as<Dict>() != nullptr) return container.find(item) != nullptr;
  if (item.cost() > sizeof(Value) + kMaxNeedleBytes) throw Error("a value is too long for in");
  const auto& list = container.expect<List>("in");
  return std::any_of(list.begin(), list.end(),
                     [&](const Value& each) { return each.equals(item); });
}

Value arithmetic(const string& name, int64_t a, int64_t b) {
  if (name[0] == '<' || name[0] == '>')
    return {(name[0] == '<' ? a < b : a > b) || (name.size() == 2 && a == b)};
  if (name == "%" && b == 0) throw Error("division by zero");
  const int64_t result = name == "+"   ? a + b
                         : name == "-" ? a - b
                         : name == "*" ? a * b
                                       : (a % b + b) % b;
  if (std::abs(result) > kMaxInteger) throw Error("a number is too large");
  return {result};
}

int64_t length_of(const Value& value) {
  if (value.as<Undefined>() != nullptr) return 0;
  if (const auto* dict = value.as<Dict>()) return std::ssize(*dict);
  if (const auto* list = value.as<List>()) return std::ssize(*list);
  const auto& text = value.expect<string>("length");
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xc0) != 0x80; });
}

string formatted_now(const string& format) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  std::array<char, 128> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format.c_str(), &parts)};
}

Value call_with_one(const string& name, const Value& subject) {
  if (name == "is defined") return {subject.as<Undefined>() == nullptr};
  if (name == "is undefined") return {subject.as<Undefined>() != nullptr};
  if (name == "is none") return {subject.as<std::nullptr_t>() != nullptr};
  if (name == "is true" || name == "is false") {
    return {subject.as<bool>() != nullptr && *subject.as<bool>() == (name == "is true")};
  }
  if (name == "is string") return {subject.as<string>() != nullptr};
  if (name == "is mapping") return {subject.as<Dict>() != nullptr};
  if (name == "is iterable")
    return {subject.as<string>() != nullptr || subject.as<List>() != nullptr ||
            subject.as<Dict>() != nullptr};
  if (name == "|trim" || name == ".strip") return {string(trimmed(subject.text()))};
  if (name == "|length") return {length_of(subject)};
  if (name == "|tojson") return {subject.json()};
  if (name == "|items" || name == ".items") {
    List pairs;
    for (const auto& [key, value] : subject.expect<Dict>(name))
      pairs.push_back({List{{key}, value}});
    return {pairs};
  }
  if (name == "strftime_now") return {formatted_now(short_string(subject, name))};
  if (name == "raise_exception") throw Error(subject.text().substr(0, kMaxNeedleBytes));
  throw Error("'" + name + "' is not supported");
}

List split(const string& text, const string& separator) {
  if (separator.empty()) throw Error("the separator is empty");
  List parts;
  for (size_t start = 0; start <= text.size();) {
    if (parts.size() == kMaxItems) throw Error("a string has too many parts");
    const size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back({text.substr(start, end - start)});
    start = end + separator.size();
  }
  return parts;
}

Value call_string_method(const string& name, string text, const string& argument) {
  if (name == ".startswith") return {text.starts_with(argument)};
  if (name == ".endswith") return {text.ends_with(argument)};
  if (name == ".split") return {split(text, argument)};
  if (name != ".strip" && name != ".lstrip" && name != ".rstrip")
    throw Error("'" + name + "' is not supported");
  if (name != ".lstrip") text.erase(text.find_last_not_of(argument) + 1);
  if (name != ".rstrip") text.erase(0, text.find_first_not_of(argument));
  return {std::move(text)};
}

List range(const List& arguments) {
  const auto number = [&](size_t index) { return arguments[index].expect<int64_t>("range"); };
  const int64_t end = number(arguments.size() == 1 ? 0 : 1);
  const int64_t step = arguments.size() == 3 ? number(2) : 1;
  List numbers;
  for (int64_t at = arguments.size() == 1 ? 0 : number(0); step < 0 ? at > end : at < end;
       at += step) {
    if (numbers.size() == kMaxItems) throw Error("a range is too long");
    numbers.emplace_back().data = at;
  }
  return numbers;
}

}  // namespace

Value apply_operator(const string& name, const Value& left, const Value& right) {
  if (name == "==" || name == "!=") return {left.equals(right) == (name == "==")};
  if (name == "in") return {contains(right, left)};
  if (name == "~") return {left.text() + right.text()};
  if (name == "+" && left.as<string>() != nullptr)
    return {*left.as<string>() + right.expect<string>(name)};
  if (name == "+" && left.as<List>() != nullptr) {
    List joined = *left.as<List>();
    for (const Value& item : right.expect<List>(name)) joined.push_back(item);
    return {joined};
  }
  return arithmetic(name, left.expect<int64_t>(name), right.expect<int64_t>(name));
}

Value call_builtin(const string& name, const List& arguments) {
  if (name == "range" && !arguments.empty() && arguments.size() <= 3) return {range(arguments)};
  if (arguments.size() == 1) return call_with_one(name, arguments[0]);
  if (name.starts_with('.') && arguments.size() == 2) {
    return call_string_method(name, arguments[0].expect<string>(name),
                              short_string(arguments[1], name));
  }
  if (name == "|tojson" && arguments.size() == 2) {
    if (arguments[1].expect<int64_t>(name) > kMaxIndent) throw Error("the indent is too large");
    return {arguments[0].json(arguments[1].expect<int64_t>(name))};
  }
  if (name == "|join" && arguments.size() == 2) {
    const string& separator = short_string(arguments[1], name);
    string joined;
    size_t count = 0;
    for (const Value& item : arguments[0].expect<List>(name))
      joined += (count++ > 0 ? separator : "") + item.text();
    return {joined};
  }
  if (name == "|reject" && arguments.size() == 3 && arguments[1].text() == "equalto") {
    const Value unwanted{short_string(arguments[2], name)};
    List kept = arguments[0].expect<List>(name);
    std::erase_if(kept, [&](const Value& item) { return item.equals(unwanted); });
    return {kept};
  }
  throw Error("'" + name + "' is not supported with these arguments");
}

}  // namespace ganglion::llm::jinja
