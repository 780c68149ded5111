#include "agent/steer/moves.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "rules/normal_form.h"

namespace ganglion::agent::steer {
namespace {

using rules::Field;

constexpr size_t kHeavyFlows = 3;
constexpr size_t kMaxSenders = 16;
constexpr size_t kMaxOtherPaths = 3;
constexpr double kHeavyShare = 0.05;
// Shaping never starves a flow: that would be a drop.
constexpr double kLeastShapedShare = 0.05;

rules::Match match_to(const nic::Prefix& destination, std::optional<uint8_t> protocol) {
  rules::Match match{.destination = destination};
  if (protocol) match.set({Field::kProtocol, {{*protocol, *protocol}}});
  return match;
}

void set_ports(rules::Match& match, Field field, std::span<const PortRange> ports) {
  if (ports.empty()) return;
  rules::Condition condition{field};
  for (const PortRange& range : ports) condition.ranges.push_back({range.low, range.high});
  match.set(std::move(condition));
}

// The traffic that a move may be about.
struct Subject {
  Move move;
  const nic::Packet* example = nullptr;
  bool is_moved = false;
  bool has_lane = false;
};

// The packets of one goal, or those of one protocol to one host.
struct Heap {
  double bits = 0;
  std::set<uint8_t> protocols;
  std::array<std::map<uint16_t, double>, 2> ports;  // Bits by destination port, and source port.
  Subject subject;
};

Subject goal_subject(const Goal& goal, int index, const Heap& heap) {
  Subject subject = heap.subject;
  subject.move.goal = index;
  subject.move.traffic = goal.service();
  // A rule with ports names one protocol.
  std::vector<std::optional<uint8_t>> protocols{goal.protocol};
  if (!goal.destination_ports.empty() || !goal.source_ports.empty()) {
    protocols.clear();
    for (const uint8_t seen : heap.protocols) protocols.emplace_back(seen);
  }
  for (const std::optional<uint8_t> protocol : protocols) {
    rules::Match match = match_to(goal.destination, protocol);
    match.sources = goal.sources;
    set_ports(match, Field::kDestinationPort, goal.destination_ports);
    set_ports(match, Field::kSourcePort, goal.source_ports);
    if (auto normal = rules::normal_form(std::move(match)); normal.ok())
      subject.move.matches.push_back(*std::move(normal));
  }
  return subject;
}

Subject flow_subject(const Heap& heap) {
  const nic::Packet& packet = *heap.subject.example;
  Goal flow{.destination = nic::Prefix(packet.destination)};
  flow.protocol = packet.protocol;
  // The lower of the ports that nearly all of it shares is the service's, which outlasts a
  // client's.
  std::optional<std::pair<uint16_t, size_t>> service;
  for (size_t side = 0; side < 2 && (packet.is_tcp() || packet.is_udp()); ++side) {
    for (const auto& [port, bits] : heap.ports.at(side)) {
      if (bits >= 0.9 * heap.bits && (!service || port < service->first)) service = {port, side};
    }
  }
  if (service) {
    (service->second == 0 ? flow.destination_ports
                          : flow.source_ports) = {{service->first, service->first}};
  }
  return goal_subject(flow, kNoGoal, heap);
}

bool takes(const Move& move, nic::Packet packet) {
  packet.framing = {};
  return std::any_of(move.matches.begin(), move.matches.end(),
                     [&](const rules::Match& match) { return match.matches(packet); });
}

bool takes_a_goal(const Move& move, const Scene& scene) {
  return std::any_of(scene.strands.begin(), scene.strands.end(), [&](const Strand& strand) {
    return strand.goal != kNoGoal &&
           std::any_of(strand.samples.begin(), strand.samples.end(),
                       [&](const PacketSample& sample) { return takes(move, sample.packet); });
  });
}

std::vector<Subject> subjects_on(const Scene& scene, size_t link, std::span<const Step> steps) {
  const std::string& interface = scene.links[link].interface;
  std::map<int, Heap> goals;
  std::map<std::pair<nic::Address, uint8_t>, Heap> flows;
  for (const Strand& strand : scene.strands) {
    for (const PacketSample& sample : strand.samples) {
      const nic::Packet& packet = sample.packet;
      const Placement placement =
          place(packet, scene.links[strand.link].interface, steps, scene.allowlist);
      if (placement.interface != interface) continue;
      Heap& heap = strand.goal == kNoGoal ? flows[{packet.destination, packet.protocol}]
                                          : goals[strand.goal];
      heap.bits += 8 * sample.bytes;
      heap.protocols.insert(packet.protocol);
      heap.ports[0][packet.destination_port] += 8 * sample.bytes;
      heap.ports[1][packet.source_port] += 8 * sample.bytes;
      heap.subject.example = &packet;
      std::set<nic::Prefix>& senders = heap.subject.move.senders;
      if (senders.size() < kMaxSenders) senders.emplace(packet.source);
      heap.subject.is_moved |= strand.link != link;
      heap.subject.has_lane |= placement.lane != nullptr;
    }
  }
  std::vector<const Heap*> heavy;
  for (const auto& [key, heap] : flows) {
    if (heap.bits >= kHeavyShare * scene.links[link].bottleneck.rate) heavy.push_back(&heap);
  }
  std::stable_sort(heavy.begin(), heavy.end(),
                   [](const Heap* a, const Heap* b) { return a->bits > b->bits; });
  heavy.resize(std::min(heavy.size(), kHeavyFlows));

  std::vector<Subject> subjects;
  subjects.reserve(goals.size() + heavy.size());
  for (const auto& [index, heap] : goals) {
    subjects.push_back(goal_subject(scene.goals[index], index, heap));
  }
  for (const Heap* heap : heavy) {
    Subject subject = flow_subject(*heap);
    if (!takes_a_goal(subject.move, scene)) subjects.push_back(std::move(subject));
  }
  return subjects;
}

void append_steps(const Move& move, std::vector<Step>& steps) {
  constexpr std::array kActions{rules::Action::kPrioritize, rules::Action::kRateLimit,
                                rules::Action::kReroute};
  for (const rules::Match& match : move.matches) {
    steps.push_back({{.action = kActions.at(move.kind),
                      .match = match,
                      .bits_per_second = static_cast<uint64_t>(move.rate),
                      .direction = rules::Direction::kOut,
                      .next_hop = move.onto.gateway,
                      .next_interface = move.onto.interface},
                     move.interface});
  }
}

// The bits a second that would reach the link: those that each move shapes, and last all others.
std::vector<double> demands_on(const std::string& interface, std::span<const Move> moves,
                               const Scene& scene, double ahead, std::span<const Step> steps) {
  std::vector<double> demands(moves.size() + 1);
  for (const Strand& strand : scene.strands) {
    const std::string& routed = scene.links[strand.link].interface;
    if (strand.samples.empty() && routed == interface) demands.back() += strand.level_in(ahead);
    double bytes = 0;
    for (const PacketSample& sample : strand.samples) bytes += sample.bytes;
    for (const PacketSample& sample : strand.samples) {
      if (place(sample.packet, routed, steps, scene.allowlist).interface != interface) continue;
      const auto shaper = std::find_if(moves.begin(), moves.end(), [&](const Move& move) {
        return move.kind == Move::kShape && move.interface == interface &&
               takes(move, sample.packet);
      });
      demands[shaper - moves.begin()] += strand.level_in(ahead) * sample.bytes / bytes;
    }
  }
  return demands;
}

double to_three_figures(double rate) {
  const double unit = std::pow(10, std::floor(std::log10(rate)) - 2);
  return std::floor(rate / unit) * unit;
}

}  // namespace

std::string Move::to_string() const {
  if (kind == kPrioritize) return fmt::format("prioritize {} on {}", traffic, interface);
  if (kind == kReroute) return fmt::format("reroute {} onto {}", traffic, onto.interface);
  return fmt::format("shape {} to {} on {}", traffic, with_si_prefix(rate, "bit/s"), interface);
}

std::vector<Move> moves_on(const Scene& scene, size_t link, std::span<const Step> steps) {
  std::vector<Move> moves;
  for (Subject& subject : subjects_on(scene, link, steps)) {
    if (subject.has_lane || subject.move.matches.empty()) continue;
    subject.move.interface = scene.links[link].interface;
    const auto add = [&](Move::Kind kind) -> Move& {
      subject.move.kind = kind;
      return moves.emplace_back(subject.move);
    };
    if (subject.move.goal != kNoGoal) {
      add(Move::kPrioritize);
    } else {
      for (const double fill : {0.99, 0.8}) add(Move::kShape).fill = fill;
    }
    if (subject.is_moved) continue;
    std::set<std::string> tried{subject.move.interface};
    // A path is known to lead to a whole prefix only if it leads to both of its ends.
    const nic::Prefix& whole = subject.move.matches.front().destination;
    const nic::Address fixed = nic::Address{~0ULL, ~0ULL}.masked(whole.bits());
    const auto to_first = scene.routes->to(whole.first());
    const auto to_last =
        scene.routes->to({whole.first().high | ~fixed.high, whole.first().low | ~fixed.low});
    for (const Path& path : scene.routes->to(subject.example->destination)) {
      if (tried.size() <= kMaxOtherPaths && scene.link_named(path.interface) &&
          std::count(to_first.begin(), to_first.end(), path) > 0 &&
          std::count(to_last.begin(), to_last.end(), path) > 0 &&
          tried.insert(path.interface).second) {
        add(Move::kReroute).onto = path;
      }
    }
  }
  return moves;
}

std::vector<Step> steps_for(std::vector<Move>& moves, const Scene& scene, double ahead,
                            std::span<const Step> standing) {
  std::vector<Step> steps(standing.begin(), standing.end());
  for (const Move& move : moves) {
    if (move.kind == Move::kReroute) append_steps(move, steps);
  }
  for (size_t index = 0; index < moves.size(); ++index) {
    Move& move = moves[index];
    if (move.kind != Move::kShape) continue;
    const std::vector<double> demands = demands_on(move.interface, moves, scene, ahead, steps);
    double shaped = 1;
    for (size_t other = 0; other < moves.size(); ++other) shaped += demands[other];
    const double rate = scene.links[*scene.link_named(move.interface)].bottleneck.rate;
    const double room = move.fill * rate - demands.back();
    move.rate =
        to_three_figures(std::max(room * demands[index] / shaped, kLeastShapedShare * rate));
  }
  steps.clear();
  for (const Move& move : moves) append_steps(move, steps);
  return steps;
}

}  // namespace ganglion::agent::steer
