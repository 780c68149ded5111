#include "agent/steer/replay.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "agent/steer/forecast.h"

namespace ganglion::agent::steer {
namespace {

constexpr double kWindowSeconds = static_cast<double>(kWindow) / nic::kSecond;
// Growth beyond this makes parcels larger instead of more frequent, which bounds the work.
constexpr double kMaxSpeedUp = 3;
constexpr double kUnseenPacketBytes = 1200;
// A sample that takes the link longer than this is too coarse to say when its packets came.
constexpr double kCoarseSeconds = 0.001;

bool is_earlier(const Parcel& a, const Parcel& b) { return a.time < b.time; }
double seconds_of(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / nic::kSecond; }

bool is_coarse(const Strand& strand, double rate) {
  double bytes = 0;
  double packets = 0;
  for (const PacketSample& sample : strand.samples) {
    bytes += sample.bytes;
    packets += sample.packets;
  }
  const auto count = static_cast<double>(strand.samples.size());
  return count == 0 || (packets > 4 * count && 8 * bytes / count / rate > kCoarseSeconds);
}

// One window of the strand. Origins count its samples.
std::vector<Parcel> window_of(const Strand& strand, double rate) {
  std::vector<Parcel> window;
  const size_t samples = strand.samples.size();
  if (!is_coarse(strand, rate)) {
    for (uint32_t index = 0; index < samples; ++index) {
      const PacketSample& sample = strand.samples[index];
      window.push_back({0, seconds_of(sample.time), sample.bytes, sample.packets, 0, index});
    }
    return window;
  }
  const double bytes = strand.level * kWindowSeconds / 8;
  const double count = std::clamp(std::round(bytes / kUnseenPacketBytes), 1.0, 4000.0);
  Random random(1);
  for (size_t index = 0; index < static_cast<size_t>(count); ++index) {
    window.push_back({0, (static_cast<double>(index) + random.unit()) / count * kWindowSeconds,
                      static_cast<float>(bytes / count),
                      static_cast<float>(std::max(1.0, bytes / count / kUnseenPacketBytes)), 0,
                      random.below(samples)});
  }
  return window;
}

double percentile_99(std::vector<std::pair<double, float>>& delays) {
  std::sort(delays.begin(), delays.end());
  double spare = 0;
  for (const auto& [delay, packets] : delays) spare += 0.01 * packets;
  for (auto at = delays.rbegin(); at != delays.rend(); ++at) {
    spare -= at->second;
    if (spare < 0) return at->first;
  }
  return 0;
}

}  // namespace

bool Quality::meets(const Goal& goal, double delay_margin) const {
  return (!goal.delay || delay <= *goal.delay * delay_margin) && (!goal.loss || loss <= *goal.loss);
}

double Quality::strain(const Goal& goal) const {
  return std::max(goal.delay ? delay / *goal.delay : 0,
                  goal.loss ? loss / std::max(*goal.loss, 1e-6) : 0);
}

Replay::Replay(const Scene& scene, const Load& load) : scene_(scene), load_(load) {
  for (const Strand& strand : scene.strands) {
    const auto before = static_cast<ptrdiff_t>(parcels_.size());
    if (strand.level > 0) add(strand);
    std::inplace_merge(parcels_.begin(), parcels_.begin() + before, parcels_.end(), is_earlier);
  }
}

void Replay::add(const Strand& strand) {
  const auto first_origin = static_cast<uint32_t>(origins_.size());
  for (const PacketSample& sample : strand.samples) origins_.push_back({&strand, &sample.packet});
  if (strand.samples.empty()) origins_.push_back({&strand});
  const std::vector<Parcel> window = window_of(strand, scene_.links[strand.link].bottleneck.rate);
  double sampled = 0;
  for (const Parcel& parcel : window) sampled += 8 * parcel.bytes / kWindowSeconds;
  if (sampled <= 0) return;

  // Speeding up keeps the size of bursts, and brings them closer together.
  const double scale = strand.goal == kNoGoal ? load_.others_scale : 1;
  double time = 0;
  double position = 0;
  while (time < load_.seconds) {
    for (Parcel parcel : window) {
      const double ahead = load_.from + (load_.to - load_.from) * time / load_.seconds;
      const double factor = scale * strand.level_in(ahead) / sampled;
      const double speed = std::min(factor, kMaxSpeedUp);
      time += (parcel.time - position) / speed;
      position = parcel.time;
      if (time >= load_.seconds) return;
      parcel.born = parcel.time = time;
      parcel.bytes *= static_cast<float>(factor / speed);
      parcel.packets *= static_cast<float>(factor / speed);
      parcel.origin += first_origin;
      parcels_.push_back(parcel);
    }
    position -= kWindowSeconds;
  }
}

Outcome Replay::with(std::span<const Step> steps) const {
  struct Stage {
    std::vector<Parcel> direct;
    std::map<const Step*, std::vector<Parcel>> shaped;
  };
  std::vector<std::pair<std::optional<size_t>, Placement>> places;
  places.reserve(origins_.size());
  for (const auto& [strand, packet] : origins_) {
    Placement placement{scene_.links[strand->link].interface};
    if (packet != nullptr) placement = place(*packet, placement.interface, steps, scene_.allowlist);
    places.emplace_back(scene_.link_named(placement.interface), placement);
  }
  std::vector<Stage> stages(scene_.links.size());
  std::array<double, 2> offered{};  // Bytes of the others, and of the goals.
  for (Parcel parcel : parcels_) {
    const auto& [link, placement] = places[parcel.origin];
    if (!link) continue;
    offered[origins_[parcel.origin].strand->goal == kNoGoal ? 0 : 1] += parcel.bytes;
    parcel.is_first = placement.is_first() && scene_.links[*link].bottleneck.is_local;
    const bool is_shaped = placement.lane != nullptr && !placement.is_first();
    (is_shaped ? stages[*link].shaped[placement.lane] : stages[*link].direct).push_back(parcel);
  }

  Outcome outcome{std::vector<Quality>(scene_.goals.size())};
  std::vector<std::vector<std::pair<double, float>>> delays(scene_.goals.size() + 1);
  std::array<double, 2> carried{};
  for (size_t link = 0; link < stages.size(); ++link) {
    std::vector<Parcel>& parcels = stages[link].direct;
    for (auto& [step, shaped] : stages[link].shaped) {
      const auto rate = static_cast<double>(step->rule.bits_per_second);
      serve(shaped, {rate, 0, 0, std::max(rate / 8 * rules::kShapedQueue.count(), 15000.0)});
      parcels.insert(parcels.end(), shaped.begin(), shaped.end());
    }
    if (!stages[link].shaped.empty()) std::stable_sort(parcels.begin(), parcels.end(), is_earlier);
    const SceneLink& model = scene_.links[link];
    serve(parcels, model.bottleneck, load_.starts_with_backlog ? model.standing_bytes : 0);
    sum_up(link, parcels, delays, outcome);
    for (const Parcel& parcel : parcels) {
      if (parcel.time > load_.seconds) continue;
      carried[origins_[parcel.origin].strand->goal == kNoGoal ? 0 : 1] += parcel.bytes;
    }
  }
  for (size_t index = 0; index < delays.size(); ++index) {
    Quality& quality = index == 0 ? outcome.others : outcome.goals[index - 1];
    quality.delay = percentile_99(delays[index]);
    quality.loss /= std::max(quality.packets, 1.0);
  }
  const auto missing = [](double part, double whole) {
    return whole > 0 ? std::max(0.0, 1 - part / whole) : 0;
  };
  outcome.others_shortfall = missing(carried[0], offered[0]);
  outcome.shortfall = missing(carried[0] + carried[1], offered[0] + offered[1]);
  return outcome;
}

// Until with() is done, a quality's `loss` counts packets and its `delay` is the worst strain.
void Replay::sum_up(size_t link, std::span<const Parcel> parcels,
                    std::vector<std::vector<std::pair<double, float>>>& delays,
                    Outcome& outcome) const {
  const SceneLink& model = scene_.links[link];
  double bits = 0;
  bool grows = false;
  for (const Strand& strand : scene_.strands) {
    bits += strand.link == link ? strand.level : 0;
    grows |= strand.link == link && strand.growth > 0;
  }
  const bool doubts_loss =
      model.is_lossless && load_.starts_with_backlog && !grows && bits < model.bottleneck.rate;
  for (const Parcel& parcel : parcels) {
    const int index = origins_[parcel.origin].strand->goal;
    Quality& quality = index == kNoGoal ? outcome.others : outcome.goals[index];
    const double delay = parcel.time - parcel.born + model.bottleneck.path_delay;
    const double lost = doubts_loss ? 0 : parcel.lost;
    quality.packets += parcel.packets + parcel.lost;
    quality.loss += lost;
    if (parcel.packets > 0) delays[index + 1].emplace_back(delay, parcel.packets);
    if (index == kNoGoal) continue;
    const Goal& goal = scene_.goals[index];
    const double strain = Quality{0, delay, lost > 0 ? 1.0 : 0}.strain(goal);
    if (strain > 1) quality.breaks_in = std::min(parcel.born, quality.breaks_in.value_or(1e9));
    if (strain >= quality.delay) {
      quality.delay = strain;
      quality.link = link;
    }
  }
}

Microbursts find_microbursts(const Scene& scene, size_t link, double least_wait) {
  const double rate = scene.links[link].bottleneck.rate;
  std::vector<Parcel> parcels;
  for (const Strand& strand : scene.strands) {
    if (strand.link != link || strand.level <= 0) continue;
    const std::vector<Parcel> window = window_of(strand, rate);
    parcels.insert(parcels.end(), window.begin(), window.end());
  }
  std::sort(parcels.begin(), parcels.end(), is_earlier);
  Microbursts found;
  double busy_until = 0;
  double recent_bits = 0;
  size_t oldest = 0;
  bool is_counted = false;
  for (const Parcel& parcel : parcels) {
    const double wait = busy_until - parcel.time;
    if (wait <= 0) is_counted = false;
    if (wait >= least_wait && !std::exchange(is_counted, true)) ++found.count;
    found.longest_wait = std::max(found.longest_wait, wait);
    busy_until = std::max(busy_until, parcel.time) + 8 * parcel.bytes / rate;
    recent_bits += 8 * parcel.bytes;
    while (parcels[oldest].time < parcel.time - 0.001) recent_bits -= 8 * parcels[oldest++].bytes;
    found.peak_rate = std::max(found.peak_rate, recent_bits / 0.001);
  }
  return found;
}

}  // namespace ganglion::agent::steer
