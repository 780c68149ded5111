#include "agent/perceive/perception.h"

#include <utility>

#include "agent/perceive/conclude.h"

namespace ganglion::agent {
namespace {

constexpr size_t kBurst = 128;
constexpr size_t kLookAhead = 12;
constexpr size_t kBatch = 1024;
constexpr size_t kHistory = 65536;
constexpr size_t kHistoryInHarvest = 1024;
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

// Leaves room for chance in a sample, and for the lumps in which a flow's packets are counted.
Threshold threshold_for(Scope scope, const Observation& o) {
  Threshold threshold = threshold_for(scope, o.vector);
  if (o.is_from_record()) threshold.burst += 2 * (o.weight - 1);
  if (!o.is_sampled()) return threshold;
  threshold.burst += static_cast<float>(kFewestSamples * o.sampling_rate);
  // Any one sender's fragments may have first parts that were not sampled.
  if (o.vector == Vector::kFragment) threshold.variety = traits(Vector::kStream).threshold.variety;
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

// The good traffic is most of an incident's size, and has no part in telling events apart.
Incident without_normal(const Incident& incident) {
  return {incident.evidence,        incident.attack, {},
          incident.found_by_source, incident.start,  incident.end};
}

}  // namespace

Perception::Perception(std::vector<nic::Prefix> protected_prefixes, Use use)
    : protected_(std::move(protected_prefixes)),
      use_(use),
      meters_(kMeterSetBits),
      probers_(kProberSetBits),
      history_(use == Use::kHarvest ? kHistoryInHarvest : kHistory),
      batch_(kBatch) {
  alarms_.reserve(4 * kBatch);
  cleared_.reserve(kBatch);
}

[[gnu::always_inline]] inline bool Perception::is_protected(const Observation& o) const {
  // A tunnel or a poisoned link harms the network that it starts in, and DHCP is broadcast.
  const bool either_end = !is_flood(o.vector) && o.vector != Vector::kShortLogin;
  return protected_.empty() ||
         (o.vector == Vector::kDhcp && o.packet.destination.is_multicast_or_broadcast()) ||
         std::any_of(protected_.begin(), protected_.end(), [&](const nic::Prefix& prefix) {
           return prefix.contains(o.packet.destination) ||
                  (either_end && prefix.contains(o.packet.source));
         });
}

template <Scope kScope, bool kWeighted>
[[gnu::always_inline]] inline const Meter& Perception::count_in(const Observation& o,
                                                                uint32_t variety) {
  Meter& meter = table_for(kScope).touch(meter_key(kScope, o), o.time);
  const float packets = kWeighted ? o.weight : 1;
  if (meter.alarmed) {
    meter.count_while_alarmed(o.time, packets);
  } else if (meter.count(o.time,
                         kWeighted ? threshold_for(kScope, o) : threshold_for(kScope, o.vector),
                         variety, packets)) {
    alarms_.push_back({kScope, o});
  }
  return meter;
}

template <bool kWeighted>
[[gnu::always_inline]] inline void Perception::count(Observation& o, uint32_t variety) {
  if (!is_protected(o)) {
    o.vector = Vector::kTrusted;
    return;
  }
  const nic::Packet& p = o.packet;
  const Vector own_vector = std::exchange(o.vector, flood_vector_of(o.vector));
  if (is_flood(o.vector)) {
    const auto source = static_cast<uint32_t>(p.source.low * 0x9e3779b97f4a7c15ULL >> 57);
    if (o.vector != Vector::kHttpRequest) {
      const Meter& block = count_in<Scope::kBlock, kWeighted>(o, source);
      if (block.alarmed && block.spread) return;
    }
    // A flood's sources are mostly spoofed, and not worth a meter each.
    if (count_in<Scope::kHost, kWeighted>(o, source).disturbed) return;
  }
  o.vector = own_vector;
  if (is_pairwise(o.vector)) {
    count_in<Scope::kPair, kWeighted>(o, variety);
  } else if (o.vector == Vector::kDhcp || o.vector == Vector::kForgedArp) {
    count_in<Scope::kLink, kWeighted>(o, 0);
  }
  if (o.is_probe) {
    count_in<Scope::kProber, kWeighted>(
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
// Stops early at a sample or where a second has passed, and returns the number of frames used.
size_t Perception::observe_burst(std::span<const nic::Frame> frames) {
  std::array<nic::Bytes, kBurst> payloads;
  const size_t start = batch_size_;
  size_t used = 0;
  bool batch_is_over = false;
  for (; used < std::min(frames.size(), kBurst); ++used) {
    if (frames[used].weight > 1) [[unlikely]]
      break;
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
    if (o.vector != Vector::kTrusted) count<false>(o, outcome.variety);
  }
  if (batch_is_over) review_batch();
  return used;
}

void Perception::observe(std::span<const nic::Frame> frames) {
  counters_.packets += frames.size();
  while (!frames.empty()) {
    if (frames.front().weight > 1) {
      observe_sample(frames.front());
      frames = frames.subspan(1);
    } else {
      frames = frames.subspan(observe_burst(frames));
    }
  }
}

// The batch's next slot, which count_summary() commits.
Observation& Perception::next_summary(int64_t time_ns) {
  const int64_t now = clock_.advance(time_ns);
  if (batch_size_ == kBatch || (batch_size_ > 0 && now - batch_[0].time >= nic::kSecond)) {
    review_batch();
  }
  batch_[batch_size_].time = now;
  return batch_[batch_size_];
}

void Perception::count_summary(Observation& o,
                               std::span<const SummaryClassifier::Allowance> allowances) {
  if (batch_size_++ == 0) wall_offset_ = clock_.wall_offset();
  batch_has_summaries_ = true;
  Observation expected = o;
  for (const auto& [host, vector, packets] : allowances) {
    expected.packet.source = expected.packet.destination = host;
    expected.vector = vector;
    for (const Scope scope : {Scope::kBlock, Scope::kHost, Scope::kProber}) {
      if ((scope == Scope::kProber) != (vector == Vector::kTrusted)) continue;
      if (Meter* meter = table_for(scope).find(meter_key(scope, expected))) {
        meter->allow(packets, threshold_for(scope, expected));
      }
    }
  }
  if (o.vector != Vector::kTrusted) count<true>(o, 0);
}

void Perception::observe_sample(const nic::Frame& frame) {
  Observation& o = next_summary(frame.time_ns);
  nic::Bytes payload;
  const auto outcome = nic::parse(frame, o.packet, payload);
  ++counters_.outcomes[static_cast<size_t>(outcome)];
  if (outcome != nic::ParseOutcome::kParsed) return;
  o.basis = Basis::kSamples;
  o.sampling_rate = frame.weight;
  o.weight = static_cast<float>(frame.weight);
  count_summary(o, summaries_.classify_sample(o, payload));
}

void Perception::observe_flows(std::span<const nic::FlowSlice> slices) {
  for (const nic::FlowSlice& slice : slices) {
    Observation& o = next_summary(slice.time_ns);
    o.packet = slice.flow.packet;
    o.basis = slice.flow.sampled ? Basis::kSampledFlowRecords : Basis::kFlowRecords;
    o.sampling_rate = slice.flow.sampling_rate;
    o.weight = slice.weight;
    count_summary(o, summaries_.classify_slice(o, slice));
  }
}

void Perception::review_alarms() {
  std::stable_sort(alarms_.begin(), alarms_.end(),
                   [](const Alarm& a, const Alarm& b) { return a.scope < b.scope; });
  for (const auto& [scope, packet] : alarms_) {
    Meter* meter = table_for(scope).find(meter_key(scope, packet));
    if (meter == nullptr) continue;
    const bool holds = meter->review(packet.time, threshold_for(scope, packet));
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
  board_.share_out(std::span(batch_).first(batch_size_), history_);
  // The path for whole packets counts on finding its slots with a weight of 1.
  if (std::exchange(batch_has_summaries_, false)) {
    std::fill_n(batch_.begin(), batch_size_, Observation());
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
    if (use_ == Use::kHarvest) continue;
    if (auto incident = conclude(episode, history_, classifier_)) log_.add(*std::move(incident));
  }
}

std::optional<Incident> Perception::look(int64_t unix_ns) {
  const int64_t now = clock_.advance(unix_ns);
  if (batch_size_ == 0 || now - batch_[0].time >= nic::kSecond) review_batch();
  for (Episode& episode : board_.open_episodes()) {
    const int64_t age = now - episode.first.time;
    if (age < episode.age_to_look) continue;
    std::optional<Incident> incident = conclude(episode, history_, classifier_);
    // An alarm that does not hold yet is tried again, ever more rarely.
    episode.age_to_look = incident ? INT64_MAX : 2 * age;
    if (incident && looked_at_.add(without_normal(*incident))) return incident;
    break;
  }
  return std::nullopt;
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
