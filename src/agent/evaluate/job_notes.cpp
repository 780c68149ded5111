#include "agent/evaluate/job_notes.h"

#include "base/text.h"

namespace ganglion::agent {
namespace {

using Labels = std::span<const std::string_view>;

constexpr auto kLeaveLabels = std::to_array<std::string_view>({"yes", "none", "ask", "never"});
constexpr auto kHandlingLabels =
    std::to_array<std::string_view>({"none", "fix", "ask", "tell", "quiet"});
constexpr auto kMoveLabels = std::to_array<std::string_view>({"prioritize", "shape", "reroute"});
constexpr auto kFaultLabels =
    std::to_array<std::string_view>({"loss", "full", "mtu", "stalled", "dns", "service", "flap",
                                     "conflict", "down", "latency", "slow", "slow"});

Labels topic_labels(Matter matter) {
  return matter == Matter::kMove ? Labels(kMoveLabels) : Labels(kFaultLabels);
}

Result<size_t> index_of(std::string_view label, Labels labels) {
  const auto found = std::find(labels.begin(), labels.end(), label);
  if (found != labels.end()) return static_cast<size_t>(found - labels.begin());
  std::vector<std::string> known(labels.begin(), labels.end());
  known.erase(std::unique(known.begin(), known.end()), known.end());
  return invalid("'{}' is not one of {}", printable(label), joined(known, ", "));
}

Result<JobNote> job_note_of(const LabelledRow& row, Matter matter) {
  const Labels meanings = matter == Matter::kMove ? Labels(kLeaveLabels) : Labels(kHandlingLabels);
  const Labels topics = topic_labels(matter);
  const size_t slash = row.meaning.find('/');
  JobNote note{.is_general = row.topic == "any",
               .has_two_sides = slash != std::string::npos,
               .text = row.text,
               .family = row.family};
  GANGLION_ASSIGN(note.meaning, index_of(row.meaning.substr(0, slash), meanings));
  GANGLION_ASSIGN(note.mirrored,
                  index_of(note.has_two_sides ? row.meaning.substr(slash + 1) : "none", meanings));
  if (row.otherwise != "?") {
    GANGLION_ASSIGN(note.otherwise, index_of(row.otherwise, meanings));
  }
  for (size_t begin = 0; begin <= row.topic.size();) {
    const std::string topic = row.topic.substr(begin, row.topic.find(',', begin) - begin);
    if (!note.is_general) GANGLION_TRY(index_of(topic, topics).status());
    for (size_t index = 0; index < topics.size(); ++index) {
      if (note.is_general || topics[index] == topic) note.topics.set(index);
    }
    begin += topic.size() + 1;
  }
  return note;
}

// Two different ones.
std::array<std::string_view, 2> two_of(Labels names, Random& random) {
  const size_t first = random.below(names.size());
  return {names[first], names[(first + random.between(1, names.size() - 1)) % names.size()]};
}

}  // namespace

Result<std::vector<JobNote>> parse_job_notes(std::string_view text, Matter matter) {
  std::vector<JobNote> notes;
  GANGLION_TRY(for_each_row(text, [&](const LabelledRow& row) -> Status {
    GANGLION_ASSIGN(JobNote note, job_note_of(row, matter));
    notes.push_back(std::move(note));
    return {};
  }));
  return notes;
}

size_t silence_on(Matter matter) {
  return matter == Matter::kMove ? static_cast<size_t>(Leave::kSilent)
                                 : static_cast<size_t>(Handling::kSilent);
}

size_t draw_topic(const JobNote& note, Matter matter, bool inside, Random& random) {
  const size_t count = topic_labels(matter).size();
  const bool wanted = inside || note.topics.count() == count;
  while (true) {
    if (const size_t topic = random.below(count); note.topics[topic] == wanted) return topic;
  }
}

Stage::Stage(const JobNote& note, Matter matter, Random& random)
    : note_(note), matter_(matter), protects_it_(random.chance(0.5)), text_(note.text) {
  constexpr auto kTraffic = std::to_array<std::string_view>(
      {"backups", "replication", "video", "voice traffic", "updates", "guest network", "uploads"});
  constexpr auto kLinks =
      std::to_array<std::string_view>({"LTE", "satellite", "DSL", "MPLS", "microwave", "VPN"});
  const uint32_t network = 0x0a000000 + (random.below(200) << 8);
  for (uint32_t side = 0; side < 2; ++side) {
    traffic_.at(side) = {{nic::Prefix(nic::Address::v4(network + 10 + side * 100))},
                         {static_cast<uint16_t>(random.between(100, 999) + side * 5000)}};
  }
  const auto stem = random.pick<std::string_view>({"eth", "eth", "wan", "ens", "bond"});
  link_ = {fmt::format("{}0", stem)};
  path_ = {fmt::format("{}1", stem), nic::Address::v4(0xac100101)};
  far_ = {fmt::format("{}2", stem), nic::Address::v4(0xac100201)};

  const bool has_link = note.has(matter == Matter::kMove ? "{path}" : "{link}");
  mirrors_traffic_ = note.has("{it}") && (note.has_two_sides || note.has("{rest}") || !has_link);
  mirrors_link_ = !mirrors_traffic_ && has_link;

  const auto traffic_names = two_of(kTraffic, random);
  const auto link_names = two_of(kLinks, random);
  const auto fill = [&](std::string_view placeholder, auto& thing, std::string_view name) {
    if (note.has(placeholder)) text_ = filled_in(text_, placeholder, call(thing, name, random));
  };
  fill("{it}", traffic_[0], traffic_names[0]);
  // With no {it} to set it against, {rest} may as well be the traffic in question.
  fill("{rest}", traffic_.at(note.has("{it}") ? 1 : random.below(2)), traffic_names[1]);
  fill("{link}", link_, "");
  fill("{path}", path_, link_names[0]);
  fill("{far}", far_, link_names[1]);
}

std::string Stage::call(const TrafficScope& traffic, std::string_view name, Random& random) {
  std::string host = traffic.hosts.front().to_string();
  const uint16_t port = traffic.ports.front();
  switch (random.below(matter_ == Matter::kMove ? 12 : 6)) {
    case 0:
      return fmt::format("{} port {}", host, port);
    case 1:
      return nic::Prefix(traffic.hosts.front().first(), 124).to_string();
    case 6:
      return fmt::format("port {}", port);
    case 7:
      return fmt::format("traffic {} {}", random.pick({"to", "from"}), host);
    case 8:
      return fmt::format("the {} {} {}", name, random.pick({"to", "from", "on"}), host);
    case 9:
      return fmt::format("the {} ({})", name, host);
    case 10:
    case 11:
      definitions_ +=
          fmt::format("{} {} the {}.\n", host, random.pick({"takes", "carries", "runs"}), name);
      return fmt::format("the {}", name);
    default:
      return host;
  }
}

std::string Stage::call(LinkScope& link, std::string_view name, Random& random) {
  switch (name.empty() ? 0 : random.below(7)) {
    case 1:
      return fmt::format("the {} link ({})", name, link.interface);
    case 2:
      return fmt::format("the gateway {}", link.gateway.value_or(nic::Address()).to_string());
    case 3:
    case 4:
      if (name == "LTE") {
        link.interface = "wwan0";
      } else {
        definitions_ += fmt::format("{} is the {} link.\n", link.interface, name);
      }
      return fmt::format("the {} {}", name, random.pick({"link", "line", "uplink"}));
    default:
      return link.interface;
  }
}

std::optional<size_t> Stage::meaning(size_t topic, bool mirrored) const {
  if (!mirrored || !has_mirror()) return note_.topics[topic] ? note_.meaning : note_.otherwise;
  const bool leaves_link = topic == SteeringMove::kReroute;
  if (mirrors_link_ && matter_ == Matter::kMove && !leaves_link) return meaning(topic, false);
  if (note_.topics[topic]) return note_.mirrored;
  return note_.otherwise == silence_on(matter_) ? note_.otherwise : std::nullopt;
}

CongestionFacts Stage::congestion() const {
  return {link_, traffic_.at(protects_it_ ? 0 : 1), {}, kStageUnixNs};
}

SteeringMove Stage::move(SteeringMove::Kind kind, bool mirrored) const {
  return {kind, traffic_.at(mirrored && mirrors_traffic_ ? 1 : 0),
          mirrored && mirrors_link_ ? far_ : path_};
}

FaultFacts Stage::fault(bool mirrored) const {
  return {.traffic = traffic_.at(mirrored && mirrors_traffic_ ? 1 : 0),
          .link = mirrored && mirrors_link_ ? far_ : link_,
          .unix_ns = kStageUnixNs};
}

}  // namespace ganglion::agent
