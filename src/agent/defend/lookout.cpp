#include "agent/defend/lookout.h"

#include "agent/defend/recognise.h"
#include "agent/perceive/conclude.h"

namespace ganglion::agent::defend {
namespace {

constexpr int64_t kMillisecond = nic::kSecond / 1000;
constexpr int64_t kEarlyLook = 80 * kMillisecond;
constexpr size_t kMaxSuspicions = 2 * EpisodeBoard::kMaxEpisodes;

struct Patience {
  int64_t wait;     // From an alarm to its judgement.
  int64_t settle;   // Newer packets are left out, since their flows may yet prove themselves.
  int64_t horizon;  // Older ones are forgotten.
  bool is_flood = false;
};

Patience patience_for(const Episode& episode) {
  if (episode.scope > Scope::kHost) return {nic::kSecond, 500 * kMillisecond, 300 * nic::kSecond};
  // One page of a site is a burst of requests, so a visitor is told from a bot only over seconds.
  if (episode.first.vector == Vector::kHttpRequest) return {3 * nic::kSecond, 0, 30 * nic::kSecond};
  return {400 * kMillisecond, 250 * kMillisecond, 10 * nic::kSecond, true};
}

void shift_times(Harvest& harvest, int64_t shift) {
  for (Observation& o : harvest.unclaimed) o.time += shift;
  for (auto& [episode, packets] : harvest.claims) {
    for (Observation& o : packets) o.time += shift;
    episode.wall_offset = harvest.wall_offset - shift;
    episode.last_alarm += shift;
    for (Tally& tally : episode.tallies) {
      tally.onset += shift;
      tally.last_alarm += shift;
    }
  }
}

Histogram<Strain> strains_in(const Sample& sample) {
  Histogram<Strain> strains;
  for (const Observation& o : sample) strains.add(strain_of(o), o.weight);
  return strains;
}

// Whether some strain has just outweighed all that was seen of it before.
bool is_surge(const Sample& fresh, const Sample& earlier) {
  const Histogram<Strain> before = strains_in(earlier);
  const Histogram<Strain> added = strains_in(fresh);
  return std::any_of(added.weights().begin(), added.weights().end(), [&](const auto& strain) {
    const auto known = before.weights().find(strain.first);
    return known == before.weights().end() || strain.second > known->second;
  });
}

void remove_leftovers(ThinnedSample& packets, int64_t now, const Waves& waves) {
  std::map<Strain, std::pair<double, int64_t>> weight_since;
  for (const Observation& o : packets.kept()) {
    weight_since.try_emplace(strain_of(o), 0, o.time).first->second.first += o.weight;
  }
  packets.erase_if([&](const Observation& o) {
    const auto [weight, since] = weight_since.at(strain_of(o));
    return waves.is_leftover(o, weight / seconds_between(std::min(since, now - kEarlyLook), now));
  });
}

// The episode as if it had begun no earlier than `start`.
Episode from(int64_t start, Episode episode) {
  // Its count of sources would include another vector's.
  if (std::count_if(episode.tallies.begin(), episode.tallies.end(), std::mem_fn(&Tally::alarmed)) >
      1)
    episode.sources = {};
  for (Tally& tally : episode.tallies) {
    tally.alarmed &= tally.last_alarm >= start;
    tally.onset = std::max(tally.onset, start);
  }
  episode.peak_packets = 0;
  return episode;
}

}  // namespace

void Lookout::see(std::span<const nic::Frame> frames) {
  const std::lock_guard lock(mutex_);
  perception_.observe(frames);
}

void Lookout::see(std::span<const nic::FlowSlice> slices) {
  const std::lock_guard lock(mutex_);
  perception_.observe_flows(slices);
}

void Lookout::gather(int64_t unix_ns, int64_t now, Waves& waves,
                     std::span<const Suggestion> suggestions) {
  std::unique_lock lock(mutex_);
  Harvest harvest = perception_.harvest(unix_ns);
  lock.unlock();
  shift_times(harvest, harvest.wall_offset + (now - unix_ns));
  for (const Observation& o : harvest.unclaimed) {
    if (!waves.witness(o, false, now)) memory_.add(o);
  }
  for (Harvest::Claim& claim : harvest.claims) {
    std::erase_if(claim.packets, [&](const Observation& o) { return waves.witness(o, true, now); });
    if (!claim.packets.empty()) add(std::move(claim), now, suggestions);
  }
  std::erase_if(suspicions_, [&](const auto& entry) {
    return now - entry.second.last_packet > patience_for(entry.second.episode).horizon;
  });
}

void Lookout::add(Harvest::Claim claim, int64_t now, std::span<const Suggestion> suggestions) {
  // Ids rise, and there are twice as many places as open episodes.
  if (suspicions_.size() == kMaxSuspicions && !suspicions_.contains(claim.episode.id))
    suspicions_.erase(suspicions_.begin());
  Suspicion& suspicion = suspicions_[claim.episode.id];
  suspicion.episode = std::move(claim.episode);
  suspicion.last_packet = now;
  const Patience patience = patience_for(suspicion.episode);
  if (patience.is_flood && is_surge(claim.packets, suspicion.packets.kept())) {
    suspicion.early_look = std::min(suspicion.early_look, now + kEarlyLook);
    suspicion.looks = 0;
  }
  suspicion.is_familiar =
      patience.is_flood && suspicion.looks == 0 && looks_familiar(suggestions, claim.packets);
  // An alarm that does not hold is tried again, more and more rarely.
  suspicion.next_look =
      std::min(suspicion.next_look, now + patience.wait * std::min(suspicion.looks + 1, 4));
  for (const Observation& o : claim.packets) suspicion.packets.add(o);
}

bool Lookout::look(int64_t now, bool only_early, const Waves& waves,
                   std::optional<Sighting>& sighting) {
  const auto due = [&](const Suspicion& s) {
    return !only_early ? s.next_look : s.is_familiar ? std::min(now, s.early_look) : s.early_look;
  };
  // Floods first, and then whichever has waited longest.
  const auto rank = [&](const Suspicion& s) {
    return std::tuple(due(s) > now, !patience_for(s.episode).is_flood, due(s));
  };
  const auto first = std::min_element(
      suspicions_.begin(), suspicions_.end(),
      [&](const auto& a, const auto& b) { return rank(a.second) < rank(b.second); });
  if (first == suspicions_.end() || due(first->second) > now) return false;

  Suspicion& suspicion = first->second;
  const bool is_on_sight = only_early && suspicion.early_look > now;
  suspicion.is_familiar = false;
  if (!is_on_sight) (only_early ? suspicion.early_look : suspicion.next_look) = INT64_MAX;
  suspicion.looks += only_early ? 0 : 1;
  sighting.reset();
  if (auto incident = judge(suspicion, now, only_early, waves))
    sighting = {*std::move(incident), first->first, only_early, is_on_sight};
  return true;
}

std::optional<Incident> Lookout::judge(Suspicion& suspicion, int64_t now, bool is_early,
                                       const Waves& waves) {
  const Patience patience = patience_for(suspicion.episode);
  suspicion.packets.erase_if(
      [&](const Observation& o) { return o.time < now - patience.horizon || waves.cover(o); });
  if (patience.is_flood) remove_leftovers(suspicion.packets, now, waves);

  const auto is_settled = [&](const Observation& o) {
    return is_early || o.basis != Basis::kPackets || o.time <= now - patience.settle;
  };
  Sample claimed = suspicion.packets.kept();
  // What was too new this time gets its turn even if nothing follows it.
  if (std::erase_if(claimed, std::not_fn(is_settled)) > 0)
    suspicion.next_look = now + patience.wait * std::min(suspicion.looks, 4);
  if (claimed.empty()) return std::nullopt;

  const Episode episode = from(now - patience.horizon, suspicion.episode);
  const Sample history = memory_.recall([&](const Observation& o) {
    return is_settled(o) &&
           (episode.scope != Scope::kHost || o.packet.framing.tunnel != nic::Tunnel::kNone ||
            o.packet.destination == episode.first.packet.destination);
  });
  return conclude_so_far(episode, std::move(claimed), history, [this](const Sample& suspects) {
    constexpr size_t kLookupsInOneHold = 2048;
    std::vector<Vector> verdicts;
    verdicts.reserve(suspects.size());
    while (verdicts.size() < suspects.size()) {
      const size_t end = std::min(verdicts.size() + kLookupsInOneHold, suspects.size());
      const std::lock_guard lock(mutex_);
      while (verdicts.size() < end)
        verdicts.push_back(perception_.in_hindsight(suspects[verdicts.size()]));
    }
    return verdicts;
  });
}

void Lookout::forget(const Wave& wave) {
  const Incident& incident = wave.incident;
  const int64_t lead_in = is_session(incident.evidence.lead()) ? kTrickleMargin : nic::kSecond;
  memory_.forget([&](const Observation& o) {
    const bool is_alike = !incident.found_by_source && !is_session(o.vector) &&
                          o.time >= incident.start && wave.has_strain(strain_of(o)) &&
                          incident.evidence.target.contains(o.packet.destination);
    return is_alike || (o.time >= incident.start - lead_in && wave.covers(o));
  });
}

Sample Lookout::strays_before(const Incident& incident) const {
  if (incident.found_by_source) return {};
  return memory_.recall([&](const Observation& o) {
    return is_flood(o.vector) && !traits(o.vector).may_be_innocent && o.time < incident.start &&
           o.time >= incident.start - 2 * kTrickleMargin &&
           incident.evidence.target.contains(o.packet.destination);
  });
}

Sample Lookout::good_traffic_to(const nic::Prefix& target) const {
  return memory_.recall([&](const Observation& o) {
    return o.vector == Vector::kTrusted && !o.packet.is_arp &&
           target.contains(o.packet.destination);
  });
}

bool Lookout::is_about_to_look() const {
  return std::any_of(suspicions_.begin(), suspicions_.end(),
                     [](const auto& entry) { return entry.second.early_look != INT64_MAX; });
}

std::vector<Baseline> Lookout::baselines() {
  const std::lock_guard lock(mutex_);
  return perception_.baselines();
}

void Lookout::restore(std::span<const Baseline> baselines) {
  const std::lock_guard lock(mutex_);
  perception_.restore(baselines);
}

PerceptionCounters Lookout::counters() {
  const std::lock_guard lock(mutex_);
  return perception_.counters();
}

}  // namespace ganglion::agent::defend
