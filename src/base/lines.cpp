#include "base/lines.h"

#include <algorithm>

#include "base/text.h"

namespace ganglion {
namespace {

std::string with_plain_spaces(std::string_view line) {
  std::string plain(line);
  // No-break, figure, thin and narrow no-break: what typesetting puts between a number and its
  // unit.
  for (const std::string_view space : {"\u00a0", "\u2007", "\u2009", "\u202f"}) {
    size_t kept = 0;
    for (size_t at = 0; at < plain.size(); ++kept) {
      const bool is_space = plain.compare(at, space.size(), space) == 0;
      plain[kept] = is_space ? ' ' : plain[at];
      at += is_space ? space.size() : 1;
    }
    plain.resize(kept);
  }
  return plain;
}

}  // namespace

std::optional<std::string> TypedLines::next() {
  while (!rest_.empty()) {
    ++number_;
    // Joined files have one at the start of each part.
    if (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
    const size_t end = std::min(rest_.find_first_of("\r\n"), rest_.size());
    const std::string whole = with_plain_spaces(rest_.substr(0, end));
    rest_.remove_prefix(end);
    rest_.remove_prefix(std::min<size_t>(rest_.size(), rest_.starts_with("\r\n") ? 2 : 1));
    const std::string_view line = trimmed(whole);
    if (!line.empty() && line.front() != '#') return std::string(line);
  }
  return std::nullopt;
}

}  // namespace ganglion
