#include "agent/steer/goal.h"

#include <algorithm>

#include "agent/steer/quantity.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

using Cues = std::initializer_list<std::string_view>;

bool names_loss(const Word& word) {
  return word.is_one_of({"loss", "losses", "lose", "loses", "losing", "lost", "lossless"});
}

bool names_dropping(const Word& word) { return word.is_one_of({"drop", "drops", "dropped"}); }

bool names_quality(const Word& word) {
  return names_loss(word) || word.is_one_of({"delay", "latency", "jitter", "rtt", "lag"});
}

bool speaks_of_incidents(const Word& word) {
  constexpr std::string_view kStems[] = {"flood",   "attack",  "block",   "filter", "scan",
                                         "ignor",   "normal",  "expect",  "legit",  "rate-limit",
                                         "mitigat", "amplif",  "throttl", "ddos",   "whitelist",
                                         "allowl",  "blackho", "challeng"};
  return word.is_one_of({"ask", "asking", "alone", "ban", "touch"}) ||
         std::any_of(std::begin(kStems), std::end(kStems),
                     [&](std::string_view stem) { return word.text.starts_with(stem); });
}

// A line's words and quantities, and what they suggest.
class GoalLine {
 public:
  explicit GoalLine(const Note& note)
      : note_(note), words_(split_words(note.text)), quantities_(find_quantities(note.text)) {}

  bool looks_like_goal() const {
    if (opens_with({"goal", "slo"})) return true;
    const bool has_bound = note_.text.find('<') != std::string::npos ||
                           note_.text.find("\u2264") != std::string::npos ||
                           has({"under", "below", "within", "less", "most", "max", "maximum",
                                "exceed", "exceeds", "than", "above", "beneath"});
    if (is_about_incidents()) return has_quality() && has_limit() && has_bound;
    // With no number, "must" is more often an order, as in "must be stopped without delay".
    const bool demands =
        has({"keep", "ensure", "guarantee", "maintain", "needs", "need", "requires"}) ||
        (has_limit() && has({"hold", "stay", "stays", "must", "should"}));
    if (opens_with({"prioritize", "prioritise"})) return true;
    if (has_quality()) return demands || (has_bound && has_limit());
    if (has_milliseconds()) return demands || has_bound;
    // "Keep it under 20" lacks its unit, but "keep it under 500 pps" asks for a rate limit.
    return opens_with({"keep"}) && has({"under", "below", "within"}) && !has({"per", "second"}) &&
           (quantities_.empty() || has_limit());
  }

  bool is_only_a_goal() const {
    if (!looks_like_goal() || is_about_incidents() || !(has_quality() || has_limit())) return false;
    // A sentence with no part of the goal in it may be an instruction of its own.
    std::vector<bool> is_part(words_.back().clause + 1, true);
    for (const Word& word : words_) is_part[word.clause] = false;
    for (const Word& word : words_) {
      if (names_quality(word) || is_in_quantity(word)) is_part[word.clause] = true;
    }
    return std::find(is_part.begin(), is_part.end(), false) == is_part.end();
  }

  Result<Goal> read() const {
    Goal goal{note_.line, note_.text};
    GANGLION_TRY(read_limits(goal));
    // Without them, "port 5004, 20 ms" cannot be taken for two ports.
    std::string rest = "goal " + note_.text;
    for (const Quantity& q : quantities_) {
      rest.replace(q.begin + 5, q.end - q.begin, q.end - q.begin, ' ');
      rest[q.begin + 5] = 'x';
    }
    if (rest.size() > kMaxNoteBytes) return invalid("it is too long");
    GANGLION_ASSIGN(const std::vector<Note> notes, parse_notes(rest));
    const Note& scope = notes.at(0);
    goal.schedule = scope.schedule;
    GANGLION_TRY(read_addresses(scope, goal));
    GANGLION_TRY(read_ports(scope, goal));
    return goal;
  }

 private:
  template <typename Predicate>
  bool any_word(Predicate predicate) const {
    return std::any_of(words_.begin(), words_.end(), predicate);
  }
  bool has(Cues cues) const {
    return any_word([&](const Word& word) { return word.is_one_of(cues); });
  }
  bool opens_with(Cues cues) const { return !words_.empty() && words_[0].is_one_of(cues); }
  bool has_quality() const { return any_word(names_quality); }
  bool has_kind(Quantity::Kind kind) const {
    return std::any_of(quantities_.begin(), quantities_.end(),
                       [kind](const Quantity& q) { return q.kind == kind; });
  }
  bool has_limit() const { return has_kind(Quantity::kTime) || has_kind(Quantity::kShare); }
  bool has_milliseconds() const {
    return std::any_of(quantities_.begin(), quantities_.end(), [](const Quantity& q) {
      return q.kind == Quantity::kTime && q.value.value_or(0) < 1;
    });
  }
  bool is_in_quantity(const Word& word) const {
    return std::any_of(quantities_.begin(), quantities_.end(),
                       [&](const Quantity& q) { return q.begin < word.end && word.begin < q.end; });
  }
  // "Under 1% drops" is a limit; with no share in the line, "drop" is an order.
  bool is_about_incidents() const {
    return any_word(speaks_of_incidents) ||
           (any_word(names_dropping) && (!has_kind(Quantity::kShare) || opens_with({"drop"})));
  }
  size_t word_at(size_t offset) const {
    const auto found = std::find_if(words_.begin(), words_.end(),
                                    [offset](const Word& word) { return word.end > offset; });
    return std::min<size_t>(found - words_.begin(), words_.size() - 1);
  }

  Status read_limits(Goal& goal) const {
    for (const Quantity& q : quantities_) {
      const std::string text = note_.text.substr(q.begin, q.end - q.begin);
      const size_t index = word_at(q.begin);
      const bool is_floor = follows(words_, index, 2, {"above", "over", "least", "more"}) &&
                            !has({"no", "not", "never"});
      if (q.kind == Quantity::kBitRate || q.kind == Quantity::kPacketRate) {
        if (!is_floor && !follows(words_, index, 1, {"under", "below"})) continue;
        return invalid("a goal limits delay and loss, not a rate such as '{}'", text);
      }
      if (!q.value) return invalid("the number at '{}' is unclear; write such as 0.5", text);
      if (is_floor) return invalid("'{}' must be an upper limit; write \"under\"", text);
      GANGLION_TRY(q.kind == Quantity::kTime ? take_delay(*q.value, text, goal)
                                             : take_loss(*q.value, index, text, goal));
    }
    for (size_t index = 0; index < words_.size() && !goal.loss; ++index) {
      if (!names_loss(words_[index])) continue;
      if (words_[index].text != "lossless" &&
          !follows(words_, index, 2, {"no", "zero", "without", "never", "not"})) {
        return invalid("it gives no limit for loss; write such as 0.1%");
      }
      goal.loss = 0;
    }
    if (!goal.delay && has({"delay", "latency", "jitter", "rtt", "lag"}))
      return invalid("it gives no limit for delay; write such as 20 ms");
    if (!goal.delay && !goal.loss)
      return invalid("it gives no limit; write such as \"under 20 ms and 0.1% loss\"");
    return {};
  }

  // A bound on the wait in queues bounds jitter too, so the tighter of the two holds.
  Status take_delay(double seconds, const std::string& text, Goal& goal) const {
    if (seconds < 1e-6 || seconds > Goal::kMaxDelay)
      return invalid("'{}' is not a delay between 1 us and {} s", text, Goal::kMaxDelay);
    if (goal.delay && !has({"jitter"})) return invalid("'{}' is a second limit on delay", text);
    goal.delay = std::min(seconds, goal.delay.value_or(seconds));
    return {};
  }

  Status take_loss(double share, size_t index, const std::string& text, Goal& goal) const {
    const auto near = std::span(words_).subspan(index - std::min<size_t>(index, 12));
    const bool is_of_loss = std::any_of(near.begin(), near.end(), [](const Word& word) {
      return names_loss(word) || names_dropping(word);
    });
    if (!is_of_loss || share >= 0.5)
      return invalid("'{}' is not a limit on loss, such as \"under 0.1% loss\"", text);
    if (goal.loss) return invalid("'{}' is a second limit on loss", text);
    goal.loss = share;
    return {};
  }

  static Status read_addresses(const Note& scope, Goal& goal) {
    std::optional<nic::Prefix> destination;
    for (const Mention& mention : scope.mentions) {
      if (mention.role == Mention::Role::kException)
        return invalid("a goal cannot have exceptions");
      if (mention.role == Mention::Role::kSender) {
        for (nic::Address next = mention.first;; next = next.plus(1)) {
          if (goal.sources.size() == Goal::kMaxSources)
            return invalid("it names more than {} senders; leave them out", Goal::kMaxSources);
          goal.sources.push_back(next);
          if (next == mention.last) break;
        }
        continue;
      }
      const auto prefix = nic::Prefix::parse(mention.to_string());
      if (!prefix.ok()) return invalid("write {} as a prefix", mention.to_string());
      if (destination && *destination != *prefix)
        return invalid("it names two destinations; give each a line, or write \"from\" and \"to\"");
      destination = *prefix;
    }
    if (!destination) return invalid("it names no address that the traffic goes to");
    goal.destination = *destination;
    std::sort(goal.sources.begin(), goal.sources.end());
    goal.sources.erase(std::unique(goal.sources.begin(), goal.sources.end()), goal.sources.end());
    for (const nic::Address source : goal.sources) {
      if (source.is_v4() != destination->is_v4()) return invalid("it mixes IPv4 and IPv6");
    }
    return {};
  }

  // A port is the sender's where "from" is the last direction given before it.
  static Status read_ports(const Note& scope, Goal& goal) {
    if (scope.ports.size() > Goal::kMaxPortRanges)
      return invalid("it names more than {} ports or ranges", Goal::kMaxPortRanges);
    bool is_senders = false;
    bool names_udp = false;
    bool names_tcp = false;
    size_t next = 0;
    const std::vector<Word> words = split_words(scope.text);
    for (size_t index = 0; index < words.size(); ++index) {
      const Word& word = words[index];
      if (word.is_one_of({"from", "source", "src", "sport"})) is_senders = true;
      if (word.is_one_of({"to", "destination", "dst", "dport", "on"})) is_senders = false;
      names_udp |= has_part(word.text, "udp");
      names_tcp |= has_part(word.text, "tcp");
      const size_t before = next;
      while (next < scope.ports.size() && scope.port_offsets[next] == word.begin) {
        (is_senders ? goal.source_ports : goal.destination_ports).push_back(scope.ports[next++]);
      }
      // A port that went unread would widen the goal to the whole host.
      if (next == before && follows(words, index, 1, {"port", "ports", "sport", "dport"}))
        return invalid("'{}' is not a port", word.text);
    }
    if (names_udp != names_tcp)
      goal.protocol = names_udp ? nic::protocol::kUdp : nic::protocol::kTcp;
    return {};
  }

  static bool has_part(const std::string& word, const std::string& part) {
    return ("/" + word + "/").find("/" + part + "/") != std::string::npos;
  }

  const Note& note_;
  std::vector<Word> words_;
  std::vector<Quantity> quantities_;
};

bool allows_port(const std::vector<PortRange>& ranges, const nic::Packet& packet, uint16_t port) {
  if (ranges.empty()) return true;
  return packet.has_transport && (packet.is_tcp() || packet.is_udp()) &&
         std::any_of(ranges.begin(), ranges.end(),
                     [port](PortRange range) { return port >= range.low && port <= range.high; });
}

std::string ports_in_words(const std::vector<PortRange>& ranges) {
  std::vector<std::string> parts;
  parts.reserve(ranges.size());
  for (const auto& [low, high] : ranges) {
    parts.push_back(low == high ? std::to_string(low) : fmt::format("{}-{}", low, high));
  }
  return parts.empty() ? "" : " port " + joined(parts, ", ");
}

}  // namespace

bool Goal::covers(const nic::Packet& packet) const {
  return !packet.is_arp && destination.contains(packet.destination) &&
         protocol.value_or(packet.protocol) == packet.protocol &&
         (sources.empty() || std::binary_search(sources.begin(), sources.end(), packet.source)) &&
         allows_port(destination_ports, packet, packet.destination_port) &&
         allows_port(source_ports, packet, packet.source_port);
}

std::string Goal::service() const {
  std::string words = "traffic";
  if (protocol) words = fmt::format("protocol {}", *protocol);
  if (protocol == nic::protocol::kUdp) words = "UDP";
  if (protocol == nic::protocol::kTcp) words = "TCP";
  if (!sources.empty() || !source_ports.empty()) words += " from";
  if (!sources.empty()) words += " " + sources.front().to_string();
  if (sources.size() > 1) words += fmt::format(" and {} more", sources.size() - 1);
  return fmt::format("{}{} to {}{}", words, ports_in_words(source_ports), destination.to_string(),
                     ports_in_words(destination_ports));
}

std::string Goal::limits() const {
  std::vector<std::string> parts;
  if (delay) parts.push_back(fmt::format("delay under {:g} ms", *delay * 1e3));
  if (loss) parts.push_back(*loss == 0 ? "no loss" : fmt::format("loss under {:g}%", *loss * 100));
  return joined(parts, ", ");
}

bool looks_like_goal(const Note& note) { return GoalLine(note).looks_like_goal(); }
bool is_only_a_goal(const Note& note) { return GoalLine(note).is_only_a_goal(); }
Result<Goal> read_goal(const Note& note) { return GoalLine(note).read(); }

}  // namespace ganglion::agent
