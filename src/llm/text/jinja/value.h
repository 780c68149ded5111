#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace ganglion::llm::jinja {

// Unwinds the parser and the renderer. ChatTemplate turns it into a Status.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Undefined {
  bool operator==(const Undefined&) const = default;
};

struct Value;
struct Member;
using List = std::vector<Value>;
using Dict = std::vector<Member>;  // In insertion order, like Python's.

struct Value {
  std::variant<Undefined, std::nullptr_t, bool, int64_t, std::string, List, Dict, double> data;

  static constexpr int64_t kCompact = INT64_MIN;  // An indent for JSON with no spaces at all.

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&data);
  }
  // The value as a T, or an Error that says what `operation` was given instead.
  template <typename T>
  const T& expect(const std::string& operation) const {
    if (const T* value = as<T>()) return *value;
    throw Error(operation + " cannot be applied to " + kind());
  }

  bool equals(const Value& other) const;
  std::string kind() const;
  bool truthy() const;
  // As {{ }} prints it.
  std::string text() const;
  // As Python's json.dumps prints it. A negative `indent` keeps it on one line.
  std::string json(int64_t indent = -1, int64_t level = 0) const;
  // Roughly the bytes of memory that it takes.
  size_t cost() const;
  size_t depth() const;
  // value[key], or null.
  const Value* find(const Value& key) const;
};

struct Member {
  std::string key;
  Value value;
};

}  // namespace ganglion::llm::jinja
