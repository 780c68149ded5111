#include "agent/steer/observer.h"

#include <algorithm>
#include <utility>

#include "agent/steer/quantity.h"
#include "base/metrics.h"
#include "base/stopwatch.h"

namespace ganglion::agent::steer {
namespace {

constexpr int64_t kRoutesLast = 2 * nic::kSecond;
// For packets that are still on their way from the packet threads.
constexpr int64_t kSettling = nic::kSecond / 50;
constexpr size_t kMaxKeptSamples = 32768;
// Packets and counters always differ a little.
constexpr double kUnseenNoise = 0.05;

void count_left_out(const char* what, uint64_t count) {
  if (count == 0) return;
  Counter("ganglion_goals_left_out_total", "What the goals' tables had no room for",
          {{"what", what}})
      .add(static_cast<double>(count));
}

}  // namespace

Observer::Observer(std::vector<Tap> taps, std::vector<LinkSettings> told,
                   std::unique_ptr<Network> network)
    : taps_(std::move(taps)), told_(std::move(told)), network_(std::move(network)) {}

void Observer::pursue(std::vector<Goal> goals) {
  goals_ = std::move(goals);
  std::vector<nic::Prefix> destinations;
  destinations.reserve(goals_.size());
  for (const Goal& goal : goals_) destinations.push_back(goal.destination);
  sampler_.watch(std::move(destinations));
  links_.clear();
  routes_due_ = 0;
}

Status Observer::read_routes() {
  std::vector<nic::Prefix> wanted;
  wanted.reserve(goals_.size());
  for (const Goal& goal : goals_) wanted.push_back(goal.destination);
  routes_due_ = now_ + kRoutesLast;
  const Stopwatch stopwatch;
  GANGLION_ASSIGN(Routes routes, network_->routes(wanted));
  // A full Internet table takes seconds to read, so it is read less often.
  routes_due_ += static_cast<int64_t>(50 * stopwatch.seconds() * nic::kSecond);
  count_left_out("routes", routes.left_out);
  std::set<std::string> names;
  for (const LinkSettings& link : told_) {
    names.insert(link.interface);
    for (const std::string& text : link.reaches) {
      GANGLION_ASSIGN(const nic::Prefix prefix, nic::Prefix::parse(text));
      const auto via = nic::Address::parse(link.via);
      if (!via || via->is_v4() == prefix.is_v4()) routes.add_spare(prefix, {link.interface, via});
    }
  }
  for (const nic::Prefix& prefix : wanted) names.merge(routes.interfaces_to(prefix));
  std::erase_if(links_, [&](const auto& entry) { return !names.contains(entry.first); });
  for (const std::string& name : names) {
    if (links_.size() < kMaxLinks) links_.try_emplace(name);
  }
  count_left_out("links", names.size() - links_.size());
  routes_ = std::make_shared<Routes>(std::move(routes));
  return {};
}

Status Observer::update(int64_t now, std::span<const Step> in_force,
                        const rules::Allowlist& allowlist) {
  if (now < now_ - kWindow) pursue(std::vector(goals_));  // The clock was set back.
  const double seconds = static_cast<double>(now - std::exchange(now_, now)) / nic::kSecond;
  allowlist_ = allowlist;
  const Status status = now >= routes_due_ ? read_routes() : Status();
  for (auto& [name, link] : links_) {
    // A link that cannot be read has gone, and no plan may use it.
    Result<LinkReading> reading = network_->link(name);
    if (!reading.ok()) link.gauge.forget();
    const auto offer = reading.ok() ? link.gauge.record(now, *std::move(reading)) : std::nullopt;
    link.is_counted = offer.has_value();
    if (offer) link.unseen.spread(offer->since, now, offer->bits);
  }
  for (const PacketSample& sample : sampler_.take(seconds)) take(sample, in_force);
  const uint64_t overflowed = sampler_.overflowed();
  count_left_out("packets", overflowed - std::exchange(overflowed_, overflowed));
  let_go();
  return status;
}

void Observer::take(PacketSample sample, std::span<const Step> in_force) {
  const nic::Packet& packet = sample.packet;
  const std::span<const Path> paths = routes_->to(packet.destination);
  if (paths.empty() || sample.port >= taps_.size() ||
      packet.destination.is_multicast_or_broadcast())
    return;
  const auto link = links_.find(paths.front().interface);
  if (link == links_.end()) return;
  sample.time = std::min(sample.time, now_);
  const auto goal = std::find_if(goals_.begin(), goals_.end(),
                                 [&](const Goal& one) { return one.covers(packet); });
  Traffic& traffic =
      link->second
          .traffic[goal == goals_.end() ? kNoGoal : static_cast<int>(goal - goals_.begin())];
  const Tap& tap = taps_[sample.port];
  const bool is_leaving =
      tap.interface == link->first || (tap.mac != nic::Mac{} && packet.source_mac == tap.mac);
  View& view = is_leaving ? traffic.leaving : traffic.arriving;
  view.load.add(sample.time, 8.0 * sample.bytes);
  view.samples.push_back(sample);
  if (is_leaving != traffic.is_only_leaving) return;
  const auto actual = links_.find(place(packet, link->first, in_force, allowlist_).interface);
  if (actual != links_.end() && actual->second.is_counted)
    actual->second.unseen.add(sample.time, -8.0 * sample.bytes);
}

int64_t Observer::window_end() const {
  return (now_ - kSettling) / LoadHistory::kBin * LoadHistory::kBin;
}

void Observer::let_go() {
  const int64_t end = window_end();
  for (auto& [name, link] : links_) {
    for (auto& [goal, traffic] : link.traffic) {
      traffic.is_only_leaving =
          traffic.leaving.load.level(end) > 2 * traffic.arriving.load.level(end);
      for (std::deque<PacketSample>* samples :
           {&traffic.arriving.samples, &traffic.leaving.samples}) {
        while (!samples->empty() && samples->front().time < end - kWindow) samples->pop_front();
        const size_t excess = samples->size() - std::min(samples->size(), kMaxKeptSamples);
        samples->erase(samples->begin(), samples->begin() + static_cast<ptrdiff_t>(excess));
        count_left_out("samples", excess);
      }
    }
  }
}

Bottleneck Observer::bottleneck_of(const std::string& interface, const Link& link) const {
  Bottleneck found = link.gauge.bottleneck();
  const bool exists = found.limit_packets > 0 || found.limit_bytes > 0;
  for (const LinkSettings& told : told_) {
    if (told.interface != interface || !exists) continue;
    const Result<double> rate = parse_bit_rate(told.rate);
    if (rate.ok() && (found.rate == 0 || *rate < found.rate)) {
      found = {.rate = *rate,
               .limit_bytes = std::max(*rate / 8 * told.buffer.count(), 3000.0),
               .is_local = false,
               .source = "configured"};
    }
    found.path_delay = told.delay.count();
  }
  return found;
}

void Observer::add_strands(const Link& link, Scene& scene) const {
  const int64_t end = window_end();
  const size_t index = scene.links.size() - 1;
  const double noise = kUnseenNoise * scene.links.back().bottleneck.rate;
  const double unseen = link.unseen.level(end);
  if (unseen > noise) scene.strands.push_back({index, kNoGoal, unseen, link.unseen.growth(end)});
  for (const auto& [goal, traffic] : link.traffic) {
    const View& view = traffic.is_only_leaving ? traffic.leaving : traffic.arriving;
    Strand strand{index, goal, view.load.level(end), view.load.growth(end)};
    if (strand.level <= 0) continue;
    scene.links.back().hides_demand |= traffic.is_only_leaving && link.gauge.has_shaped();
    // Some of what was seen never reached the queue: it was filtered, or took another path.
    if (goal == kNoGoal && unseen < -noise) {
      const double share = std::max(0.0, 1 + unseen / strand.level);
      strand.level *= share;
      strand.growth *= share;
    }
    for (PacketSample sample : view.samples) {
      sample.time -= end - kWindow;
      if (sample.time >= 0 && sample.time < kWindow) strand.samples.push_back(sample);
    }
    std::stable_sort(strand.samples.begin(), strand.samples.end(),
                     [](const PacketSample& a, const PacketSample& b) { return a.time < b.time; });
    scene.strands.push_back(std::move(strand));
  }
}

Scene Observer::scene() const {
  Scene scene{.goals = goals_, .routes = routes_, .allowlist = allowlist_};
  for (const auto& [name, link] : links_) {
    Bottleneck bottleneck = bottleneck_of(name, link);
    if (bottleneck.rate == 0) continue;
    const bool is_local = bottleneck.is_local;
    scene.links.push_back({name, std::move(bottleneck), is_local ? link.gauge.standing_bytes() : 0,
                           is_local && link.gauge.is_lossless()});
    add_strands(link, scene);
  }
  return scene;
}

std::optional<Quality> Observer::measured(const std::string& interface, bool is_first) const {
  const auto link = links_.find(interface);
  if (link == links_.end()) return std::nullopt;
  const Bottleneck bottleneck = bottleneck_of(interface, link->second);
  std::optional<Quality> quality = link->second.gauge.measured(is_first);
  if (!quality || !bottleneck.is_local) return std::nullopt;
  quality->delay += bottleneck.path_delay;
  return quality;
}

}  // namespace ganglion::agent::steer
