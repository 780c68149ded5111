#include "llm/grammar/grammar.h"

#include <algorithm>
#include <utility>

namespace ganglion::llm {

Grammar::Grammar() {
  for (int byte = 0; byte < 256; ++byte) byte_in(std::string(2, static_cast<char>(byte)));
}

Grammar::Rule Grammar::byte_in(std::string_view ranges) {
  Definition& rule = rules_.emplace_back(Definition{.shortest = std::string(1, ranges.front())});
  for (size_t at = 0; at + 1 < ranges.size(); at += 2) {
    const auto last = static_cast<uint8_t>(ranges[at + 1]);
    for (size_t byte = static_cast<uint8_t>(ranges[at]); byte <= last; ++byte) rule.bytes.set(byte);
  }
  return static_cast<Rule>(rules_.size() - 1);
}

Grammar::Rule Grammar::text(std::string_view bytes) {
  Sequence parts(bytes.size());
  std::transform(bytes.begin(), bytes.end(), parts.begin(),
                 [](char byte) { return static_cast<uint8_t>(byte); });
  return sequence(std::move(parts));
}

Grammar::Rule Grammar::choice(std::vector<Sequence> choices) {
  rules_.push_back({.choices = std::move(choices)});
  return static_cast<Rule>(rules_.size() - 1);
}

Grammar::Rule Grammar::repeat(Rule rule, size_t least, std::optional<size_t> most) {
  Rule rest = sequence({});
  if (!most) define(rest, {{}, {rule, rest}});
  for (size_t count = least; count < most.value_or(0); ++count) rest = choice({{}, {rule, rest}});
  Sequence parts(least, rule);
  parts.push_back(rest);
  return sequence(std::move(parts));
}

std::optional<std::string> Grammar::shortest_of(const Sequence& parts) const {
  std::string text;
  for (const Rule part : parts) {
    if (!rules_[part].shortest) return std::nullopt;
    text += *rules_[part].shortest;
    if (text.size() > kMaxShortestBytes) return std::nullopt;
  }
  return text;
}

Status Grammar::finish(Rule root) {
  constexpr size_t kMaxWork = size_t{64} << 20;
  root_ = root;
  size_t work = 0;
  for (bool changed = true; std::exchange(changed, false);) {
    for (Definition& rule : rules_) {
      for (const Sequence& parts : rule.choices) {
        auto text = shortest_of(parts);
        work += parts.size() + (text ? text->size() : 0);
        if (work > kMaxWork) return failure(Code::kUnsupported, "it is too large");
        if (!text || (rule.shortest && rule.shortest->size() <= text->size())) continue;
        rule.shortest = std::move(text);
        changed = true;
      }
    }
  }
  for (Definition& rule : rules_) {
    std::erase_if(rule.choices, [&](const Sequence& parts) { return !shortest_of(parts); });
  }
  if (rules_[root].shortest) return {};
  return invalid("no value of up to {} bytes satisfies it", kMaxShortestBytes);
}

size_t Grammar::memory_bytes() const {
  size_t bytes = rules_.capacity() * sizeof(Definition);
  for (const Definition& rule : rules_) {
    bytes += rule.shortest ? rule.shortest->capacity() : 0;
    for (const Sequence& parts : rule.choices)
      bytes += sizeof(Sequence) + parts.capacity() * sizeof(Rule);
  }
  return bytes;
}

}  // namespace ganglion::llm
