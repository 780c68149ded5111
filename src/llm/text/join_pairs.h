#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <queue>
#include <utility>
#include <vector>

namespace ganglion::llm {

template <typename Symbol>
struct Joined {
  double rank;
  Symbol symbol;
};

// Joins the neighbours of lowest rank, leftmost first, until join(left, right), which returns an
// optional Joined, has none to offer. A heap over a linked list keeps a very long word from taking
// quadratic time.
template <typename Symbol, typename Join>
void join_pairs(std::vector<Symbol>& symbols, const Join& join) {
  const size_t count = symbols.size();
  struct Link {
    size_t previous;
    size_t next;  // `count` at the end, and once joined to the symbol before.
  };
  std::vector<Link> links(count);
  for (size_t at = 0; at < count; ++at) links[at] = {at - 1, at + 1};
  const auto join_at = [&](size_t left) {
    return left < count && links[left].next < count ? join(symbols[left], symbols[links[left].next])
                                                    : std::nullopt;
  };
  using Candidate = std::pair<double, size_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](size_t left) {
    if (const auto joined = join_at(left)) candidates.emplace(joined->rank, left);
  };
  for (size_t left = 0; left < count; ++left) consider(left);
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const auto joined = join_at(left);
    if (!joined || joined->rank != rank) continue;  // The pair has changed since.
    symbols[left] = joined->symbol;
    const size_t next = std::exchange(links[links[left].next].next, count);
    links[left].next = next;
    if (next < count) links[next].previous = left;
    consider(links[left].previous);
    consider(left);
  }
  size_t kept = 0;
  for (size_t at = 0; at < count; at = links[at].next) symbols[kept++] = symbols[at];
  symbols.resize(kept);
}

}  // namespace ganglion::llm
