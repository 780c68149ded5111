#include "llm/format/metadata.h"

#include <cmath>

namespace ganglion::llm {

Status Metadata::mismatch(std::string_view key, std::string_view expected) const {
  return has(key) ? invalid("{} is not {}", key, expected) : invalid("{} is missing", key);
}

Result<uint64_t> Metadata::integer(std::string_view key) const {
  if (const auto* value = find<uint32_t>(key)) return uint64_t{*value};
  if (const auto* value = find<uint64_t>(key)) return *value;
  if (const auto* value = find<int64_t>(key); value != nullptr && *value >= 0) {
    return static_cast<uint64_t>(*value);
  }
  return mismatch(key, "a non-negative integer");
}

Result<double> Metadata::number(std::string_view key) const {
  double number = NAN;
  if (const auto* value = find<float>(key)) number = *value;
  if (const auto* value = find<double>(key)) number = *value;
  if (const auto* value = find<int64_t>(key)) number = static_cast<double>(*value);
  if (const auto value = integer(key); value.ok()) number = static_cast<double>(*value);
  if (!std::isfinite(number)) return mismatch(key, "a finite number");
  return number;
}

Result<std::string> Metadata::text(std::string_view key) const {
  if (const auto* value = find<std::string>(key)) return *value;
  return mismatch(key, "a string");
}

}  // namespace ganglion::llm
