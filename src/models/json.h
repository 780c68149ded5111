#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ganglion::models {

// A read-only view of untrusted JSON that never throws: what is absent, or of another kind, reads
// as empty. It keeps its document alive.
class Json {
 public:
  // Refuses nesting deeper than 64.
  static Result<Json> parse(std::string_view text);
  // A JSON string literal. Invalid UTF-8 is replaced.
  static std::string quote(std::string_view text);

  Json operator[](const std::string& key) const;
  bool is_null() const;
  bool is_true() const;
  bool is_false() const;
  std::string text() const;
  std::optional<uint64_t> count() const;  // A non-negative integer.
  std::optional<double> number() const;
  std::vector<Json> elements() const;
  std::vector<std::pair<std::string, Json>> members() const;

 private:
  Json child(const nlohmann::json& value) const;

  std::shared_ptr<const nlohmann::json> value_;
};

}  // namespace ganglion::models
