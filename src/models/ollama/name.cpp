#include "models/ollama/name.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace ganglion::models {
namespace {

bool is_part(std::string_view part, size_t most = 80, std::string_view marks = "._-") {
  const auto is_word = [](char c) {
    return std::isalnum(static_cast<uint8_t>(c)) != 0 || c == '_';
  };
  return !part.empty() && part.size() <= most && is_word(part.front()) &&
         std::all_of(part.begin(), part.end(),
                     [&](char c) { return is_word(c) || marks.find(c) != std::string_view::npos; });
}

}  // namespace

Result<OllamaName> OllamaName::parse(std::string_view text) {
  std::string_view rest = text;
  for (const std::string_view scheme : {"http://", "https://"}) {
    if (rest.starts_with(scheme)) rest.remove_prefix(scheme.size());
  }
  OllamaName name;
  if (const size_t colon = rest.find_last_of(":/"); colon < rest.size() && rest[colon] == ':') {
    name.tag = rest.substr(colon + 1);
    rest = rest.substr(0, colon);
  }
  for (std::string* part : {&name.model, &name.space, &name.host}) {
    const size_t slash = part == &name.host ? std::string_view::npos : rest.rfind('/');
    *part = rest.substr(slash + 1);
    if (slash == std::string_view::npos) break;
    rest = rest.substr(0, slash);
  }
  if (is_part(name.host, 255, "._-:") && is_part(name.space) && is_part(name.model) &&
      is_part(name.tag)) {
    return name;
  }
  return invalid("invalid model name '{}': use [[host/]namespace/]model[:tag]",
                 printable(text.substr(0, 200)));
}

std::string OllamaName::text() const {
  const std::string last = model + ":" + tag;
  if (ascii_lowercase(host) != kDefaultHost) return host + "/" + space + "/" + last;
  return ascii_lowercase(space) == "library" ? last : space + "/" + last;
}

std::string OllamaName::key() const { return ascii_lowercase(text()); }

}  // namespace ganglion::models
