#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/status.h"

namespace ganglion::llm {

// The keys and values of a GGUF file. A getter fails, naming the key, if it is absent or holds
// another kind of value.
class Metadata {
 public:
  // Narrow integers are widened. Arrays of kinds that nothing reads become std::monostate.
  using Value =
      std::variant<std::monostate, bool, uint32_t, uint64_t, int64_t, float, double, std::string,
                   std::vector<std::string>, std::vector<int32_t>, std::vector<float>>;
  using Entries = std::map<std::string, Value, std::less<>>;

  void set(std::string key, Value value) { entries_[std::move(key)] = std::move(value); }
  void erase(const std::string& key) { entries_.erase(key); }
  bool has(std::string_view key) const { return entries_.contains(key); }
  const Entries& entries() const { return entries_; }

  Result<uint64_t> integer(std::string_view key) const;  // Any non-negative integer.
  Result<double> number(std::string_view key) const;     // Any finite float, or an integer.
  Result<std::string> text(std::string_view key) const;

  // The value if it is exactly a T, or null.
  template <typename T>
  const T* find(std::string_view key) const {
    const auto entry = entries_.find(key);
    return entry == entries_.end() ? nullptr : std::get_if<T>(&entry->second);
  }

 private:
  Status mismatch(std::string_view key, std::string_view expected) const;

  Entries entries_;
};

}  // namespace ganglion::llm
