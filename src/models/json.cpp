#include "models/json.h"

#include <nlohmann/json.hpp>

namespace ganglion::models {
namespace {

bool nests_too_deeply(std::string_view text) {
  constexpr int64_t kMaxDepth = 64;
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxDepth; ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string) {
      depth += (text[i] == '[' || text[i] == '{') - (text[i] == ']' || text[i] == '}');
    }
  }
  return depth > kMaxDepth;
}

}  // namespace

Result<Json> Json::parse(std::string_view text) {
  if (nests_too_deeply(text)) return invalid("the JSON is nested too deeply");
  Json json;
  json.value_ = std::make_shared<nlohmann::json>(nlohmann::json::parse(text, nullptr, false));
  if (json.value_->is_discarded()) return invalid("not valid JSON");
  return json;
}

std::string Json::quote(std::string_view text) {
  return nlohmann::json(std::string(text))
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Json Json::child(const nlohmann::json& value) const {
  Json json;
  json.value_ = {value_, &value};
  return json;
}

Json Json::operator[](const std::string& key) const {
  return value_ && value_->contains(key) ? child(value_->at(key)) : Json();
}

bool Json::is_null() const { return !value_ || value_->is_null(); }
bool Json::is_true() const { return value_ && value_->is_boolean() && value_->get<bool>(); }
bool Json::is_false() const { return value_ && value_->is_boolean() && !value_->get<bool>(); }
std::string Json::text() const {
  return value_ && value_->is_string() ? value_->get<std::string>() : "";
}

std::optional<uint64_t> Json::count() const {
  if (!value_ || !value_->is_number_unsigned()) return std::nullopt;
  return value_->get<uint64_t>();
}

std::optional<double> Json::number() const {
  if (!value_ || !value_->is_number()) return std::nullopt;
  return value_->get<double>();
}

std::vector<Json> Json::elements() const {
  std::vector<Json> elements;
  if (!value_ || !value_->is_array()) return elements;
  for (const auto& element : *value_) elements.push_back(child(element));
  return elements;
}

std::vector<std::pair<std::string, Json>> Json::members() const {
  std::vector<std::pair<std::string, Json>> members;
  if (!value_ || !value_->is_object()) return members;
  for (auto member = value_->begin(); member != value_->end(); ++member)
    members.emplace_back(member.key(), child(*member));
  return members;
}

}  // namespace ganglion::models
