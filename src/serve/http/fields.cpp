#include "serve/http/fields.h"

#include <strings.h>

#include <cmath>
#include <utility>

#include "base/text.h"

namespace ganglion::serve {

using llm::JsonValue;
using llm::jinja::Dict;
using llm::jinja::List;

Result<Fields> Fields::parse(std::string_view json) {
  if (trimmed(json).empty()) return invalid("missing request body");
  auto document = std::make_shared<Document>();
  GANGLION_ASSIGN(document->root, llm::parse_json(json));
  const auto* members = document->root.as<Dict>();
  if (members == nullptr) return invalid("the request must be a JSON object");
  return Fields(std::move(document), members, "");
}

void Fields::complain(std::string_view key, std::string_view complaint) const {
  if (status().ok()) document_->status = invalid("{}{} {}", path_, key.substr(0, 80), complaint);
}

const JsonValue* Fields::find(std::string_view key) const {
  if (members_ == nullptr) return nullptr;
  for (const auto& [name, value] : *members_) {
    // Go reads names in any case, and clients of Ollama have come to rely on that.
    const bool is_named =
        name.size() == key.size() && strncasecmp(name.data(), key.data(), key.size()) == 0;
    if (is_named && value.as<std::nullptr_t>() == nullptr) return &value;
  }
  return nullptr;
}

std::vector<std::string> Fields::keys() const {
  std::vector<std::string> names;
  if (members_ == nullptr) return names;
  for (const auto& member : *members_) names.push_back(member.key);
  return names;
}

template <typename T>
const T* Fields::expect(const JsonValue* value, std::string_view key, std::string_view kind) const {
  if (value == nullptr) return nullptr;
  if (value->as<T>() == nullptr) complain(key, fmt::format("must be {}", kind));
  return value->as<T>();
}

const List& Fields::list(std::string_view key) const {
  static const List kEmpty;
  const auto* items = expect<List>(find(key), key, "a list");
  return items != nullptr ? *items : kEmpty;
}

std::string Fields::text(std::string_view key) const {
  const auto* value = expect<std::string>(find(key), key, "a string");
  return value != nullptr ? *value : "";
}

std::optional<bool> Fields::flag(std::string_view key) const {
  const auto* value = expect<bool>(find(key), key, "true or false");
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

std::optional<double> Fields::number(std::string_view key) const {
  const JsonValue* value = find(key);
  if (value != nullptr && value->as<int64_t>() != nullptr)
    return static_cast<double>(*value->as<int64_t>());
  const auto* fraction = expect<double>(value, key, "a number");
  return fraction != nullptr ? std::optional(*fraction) : std::nullopt;
}

std::optional<int64_t> Fields::integer(std::string_view key, int64_t min, int64_t max) const {
  const std::optional<double> rough = number(key);
  if (!rough) return std::nullopt;
  const auto* exact = find(key)->as<int64_t>();
  if (exact != nullptr || (std::abs(*rough) < 0x1p63 && *rough == std::trunc(*rough))) {
    const int64_t whole = exact != nullptr ? *exact : static_cast<int64_t>(*rough);
    if (whole >= min && whole <= max) return whole;
  }
  complain(key, fmt::format("must be a whole number between {} and {}", min, max));
  return std::nullopt;
}

std::vector<std::string> Fields::texts(std::string_view key) const {
  if (is_text(key)) return {text(key)};
  std::vector<std::string> values;
  for (const JsonValue& item : list(key)) {
    if (const auto* value = expect<std::string>(&item, key, "a list of strings"))
      values.push_back(*value);
  }
  return values;
}

std::vector<int32_t> Fields::integers(std::string_view key) const {
  std::vector<int32_t> values;
  for (const JsonValue& item : list(key)) {
    const auto* value = expect<int64_t>(&item, key, "a list of whole numbers");
    if (value == nullptr) break;
    if (!std::in_range<int32_t>(*value)) complain(key, "holds a number that is too large");
    values.push_back(static_cast<int32_t>(*value));
  }
  return values;
}

Fields Fields::object(std::string_view key) const {
  return {document_, expect<Dict>(find(key), key, "an object"), fmt::format("{}{}.", path_, key)};
}

std::vector<Fields> Fields::objects(std::string_view key) const {
  std::vector<Fields> items;
  for (const JsonValue& item : list(key)) {
    items.push_back({document_, expect<Dict>(&item, key, "a list of objects"),
                     fmt::format("{}{}[{}].", path_, key, items.size())});
  }
  return items;
}

std::string Fields::json(std::string_view key) const {
  return expect<Dict>(find(key), key, "an object") != nullptr ? find(key)->json(JsonValue::kCompact)
                                                              : "";
}

}  // namespace ganglion::serve
