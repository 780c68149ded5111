#include "agent/perceive/perception.h"

#include <utility>

#include "agent/perceive/conclude.h"

namespace ganglion::agent {
namespace {

constexpr size_t kBurst = 128;
constexpr size_t kLookAhead = 12;
constexpr size_t kBatch = 1024;
constexpr size_t kHistory = 65536;
constexpr int kMeterSetBits = 15;
constexpr int kProberSetBits = 12;
constexpr int64_t kQuietToClose = 60 * nic::kSecond;

Threshold threshold_for(Scope scope, Vector vector) {
  if (scope == Scope::kProber) return kProbeThreshold;
  Threshold threshold = traits(vector).threshold;
  if (scope == Scope::kBlock) {
    threshold.rate *= 2;
    threshold.burst *= 1.5F;
  }
  return threshold;
}

[[gnu::always_inline]] inline uint64_t meter_key(Scope scope, const Observation& o) {
  const uint64_t vector = scope == Scope::kProber ? 0 : static_cast<uint64_t>(o.vector);
  return (scope_key(scope, o) + vector * 0x9e3779b97f4a7c15ULL) | 1;
}

// Tunnels are slow. The same packets at a flood's rate are a flood with random content.
Vector flood_vector_of(Vector vector) {
  if (vector == Vector::kOddEcho) return Vector::kIcmp;
  return vector == Vector::kOddDns ? Vector::kLookup : vector;
}

}  // namespace

Perception::Perception(std::vector<nic::Prefix> protected_prefixes)
    : protected_(std::move(protected_prefixes)),
      meters_(kMeterSetBits),
      probers_(kProberSetBits),
      history_(kHistory),
      batch_(kBatch) {
  alarms_.reserve(4 * kBatch);
  cleared_.reserve(kBatch);
}

bool Perception::is_protected(const Observation& o) const {
  // A tunnel or a poisoned link harms the network that it starts in, and DHCP is broadcast.
  const bool either_end = !is_flood(o.vector) && o.vector != Vector::kShortLogin;
  return protected_.empty() ||
         (o.vector == Vector::kDhcp && o.packet.destination.is_multicast_or_broadcast()) ||
         std::any_of(protected_.begin(), protected_.end(), [&](const nic::Prefix& prefix) {
           return prefix.contains(o.packet.destination) ||
                  (either_end && prefix.contains(o.packet.source));
         });
}

template <Scope kScope>
const Meter& Perception::count_in(const Observation& o, uint32_t variety) {
  Meter& meter = table_for(kScope).touch(meter_key(kScope, o), o.time);
  if (meter.alarmed) {
    meter.count_while_alarmed(o.time);
  } else if (meter.count(o.time, threshold_for(kScope, o.vector), variety)) {
    alarms_.push_back({kScope, o});
  }
  return meter;
}

void Perception::count(Observation& o, uint32_t variety) {
  if (!is_protected(o)) {
    o.vector = Vector::kTrusted;
    return;
  }
  const nic::Packet& p = o.packet;
  const Vector own_vector = std::exchange(o.vector, flood_vector_of(o.vector));
  if (is_flood(o.vector)) {
    const auto source = static_cast<uint32_t>(p.source.low * 0x9e3779b97f4a7c15ULL >> 57);
    if (o.vector != Vector::kHttpRequest) {
      const Meter& block = count_in<Scope::kBlock>(o, source);
      if (block.alarmed && block.spread) return;
    }
    // A flood's sources are mostly spoofed, and not worth a meter each.
    if (count_in<Scope::kHost>(o, source).disturbed) return;
  }
  o.vector = own_vector;
  if (is_pairwise(o.vector)) {
    count_in<Scope::kPair>(o, variety);
  } else if (o.vector == Vector::kDhcp || o.vector == Vector::kForgedArp) {
    count_in<Scope::kLink>(o, 0);
  }
  if (o.is_probe) {
    count_in<Scope::kProber>(
        o, static_cast<uint32_t>(mix64(hash_of(p.destination, p.destination_port))));
  }
}

void Perception::credit(const Observation& first, int packets) {
  for (const Scope scope : {Scope::kBlock, Scope::kHost, Scope::kProber}) {
    if (scope == Scope::kProber && !first.is_probe) continue;
    if (Meter* meter = table_for(scope).find(meter_key(scope, first))) {
      meter->credit(scope == Scope::kProber ? 1 : packets, threshold_for(scope, first.vector));
    }
  }
  cleared_.push_back(first);
}

// Parses a whole burst before it classifies any, so that flow lookups overlap in the memory system.
// Stops early where a second has passed, and returns the number of frames used.
size_t Perception::observe_burst(std::span<const nic::Frame> frames) {
  std::array<nic::Bytes, kBurst> payloads;
  const size_t start = batch_size_;
  size_t used = 0;
  bool batch_is_over = false;
  for (; used < std::min(frames.size(), kBurst); ++used) {
    const int64_t now = clock_.advance(frames[used].time_ns);
    batch_is_over =
        batch_size_ == kBatch || (batch_size_ > 0 && now - batch_[0].time >= nic::kSecond);
    if (batch_is_over) break;
    if (used + 2 * kLookAhead < frames.size()) {
      __builtin_prefetch(&frames[used + 2 * kLookAhead]);
      __builtin_prefetch(frames[used + kLookAhead].bytes.data());
    }
    Observation& o = batch_[batch_size_];
    const auto outcome = nic::parse(frames[used], o.packet, payloads[batch_size_ - start]);
    ++counters_.outcomes[static_cast<size_t>(outcome)];
    if (outcome != nic::ParseOutcome::kParsed) continue;
    if (batch_size_++ == 0) wall_offset_ = clock_.wall_offset();
    o.time = now;
  }
  Classifier::prepare(std::span(batch_).subspan(start, batch_size_ - start));
  for (size_t index = start; index < std::min(start + kLookAhead, batch_size_); ++index)
    classifier_.prefetch(batch_[index]);
  for (size_t index = start; index < batch_size_; ++index) {
    if (index + kLookAhead < batch_size_) classifier_.prefetch(batch_[index + kLookAhead]);
    Observation& o = batch_[index];
    const Classifier::Outcome outcome = classifier_.classify(o, payloads[index - start]);
    if (outcome.cleared > 0) credit(classifier_.cleared(), outcome.cleared);
    if (o.vector != Vector::kTrusted) count(o, outcome.variety);
  }
  if (batch_is_over) review_batch();
  return used;
}

void Perception::observe(std::span<const nic::Frame> frames) {
  counters_.packets += frames.size();
  while (!frames.empty()) frames = frames.subspan(observe_burst(frames));
}

void Perception::review_alarms() {
  std::stable_sort(alarms_.begin(), alarms_.end(),
                   [](const Alarm& a, const Alarm& b) { return a.scope < b.scope; });
  for (const auto& [scope, packet] : alarms_) {
    Meter* meter = table_for(scope).find(meter_key(scope, packet));
    if (meter == nullptr) continue;
    const bool holds = meter->review(packet.time, threshold_for(scope, packet.vector));
    meter->spread = holds && scope == Scope::kBlock &&
                    (board_.is_bombed(packet) ||
                     is_spread_over_block(packet, std::span(batch_).first(batch_size_)));
    if (holds && (scope != Scope::kBlock || meter->spread))
      board_.raise(scope, packet, *meter, wall_offset_);
  }
  alarms_.clear();
}

void Perception::review_batch() {
  review_alarms();
  for (const Observation& o : std::span(batch_).first(batch_size_)) {
    if (!board_.claim(o)) history_.offer(o);
  }
  batch_size_ = 0;
  // Real clients' first packets are lost among a flood's. The twin needs them most of all.
  for (Observation& first : cleared_) {
    first.vector = Vector::kTrusted;
    if (board_.is_flooded(first)) history_.offer(first);
  }
  cleared_.clear();
  close_episodes_before(clock_.now() - kQuietToClose);
}

void Perception::close_episodes_before(int64_t time) {
  for (const Episode& episode : board_.close_before(time)) {
    if (auto incident = conclude(episode, history_, classifier_)) log_.add(*std::move(incident));
  }
}

std::vector<Incident> Perception::finish() {
  review_batch();
  close_episodes_before(INT64_MAX);
  return log_.take();
}

PerceptionCounters Perception::counters() const {
  PerceptionCounters counters = counters_;
  counters.clock_jumps = clock_.jumps();
  counters.flow_evictions = classifier_.evictions();
  counters.meter_evictions = meters_.evictions() + probers_.evictions();
  counters.alarms_refused = board_.refused();
  counters.incidents_dropped = log_.dropped();
  return counters;
}

}  // namespace ganglion::agent
