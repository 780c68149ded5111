#include "models/model_name.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace ganglion::models {
namespace {

bool is_valid_part(std::string_view part) {
  const auto alphanumeric = [](char c) { return std::isalnum(static_cast<uint8_t>(c)) != 0; };
  return !part.empty() && part.size() <= 64 && alphanumeric(part.front()) &&
         std::all_of(part.begin(), part.end(),
                     [&](char c) { return alphanumeric(c) || c == '.' || c == '_' || c == '-'; });
}

}  // namespace

Result<ModelName> ModelName::parse(std::string_view text) {
  ModelName name;
  std::string_view rest = text;
  bool valid = true;
  if (const size_t slash = rest.find('/'); slash != std::string_view::npos) {
    name.owner = rest.substr(0, slash);
    rest.remove_prefix(slash + 1);
    valid = is_valid_part(name.owner);
  }
  if (const size_t colon = rest.find(':'); colon != std::string_view::npos) {
    name.tag = rest.substr(colon + 1);
    rest = rest.substr(0, colon);
    valid = valid && is_valid_part(name.tag);
  }
  name.model = rest;
  if (valid && is_valid_part(name.model)) return name;
  return invalid(
      "'{}' is not a model name: use [owner/]model[:tag], each up to 64 letters, digits, '.', '_' "
      "and '-'",
      text.substr(0, 200));
}

std::string ModelName::text() const {
  return ascii_lowercase(tag.empty() ? repository() : repository() + ":" + tag);
}

}  // namespace ganglion::models
