#include "agent/defend/wave.h"

#include "agent/defend/traffic_memory.h"
#include "agent/perceive/incident_log.h"
#include "agent/twin/fit.h"

namespace ganglion::agent::defend {
namespace {

// The miner's signatures are meant to leave about this much.
constexpr double kLeftoverShare = 0.02;
constexpr double kMostTimesHeavier = 20;
constexpr size_t kMergedSample = 4096;

bool has_same_culprit(const Evidence& a, const Evidence& b) {
  return a.top_sources.front().key == b.top_sources.front().key;
}

bool is_more_of(const Wave& wave, const Incident& incident, const std::string& subject) {
  const Evidence& known = wave.incident.evidence;
  const Evidence& seen = incident.evidence;
  if (known.target.is_v4() != seen.target.is_v4()) return false;
  if (wave.incident.found_by_source || incident.found_by_source) {
    const bool is_campaign = seen.lead() == Vector::kShortLogin && seen.target == known.target;
    return subject == wave.subject && (is_campaign || has_same_culprit(known, seen));
  }
  if (subject == wave.subject)
    return known.target.overlaps(seen.target) || seen.lead() == Vector::kDhcp;
  // Such as the resets that come with reflected SYN-ACKs.
  const Part& lead = seen.parts.front();
  return known.target.overlaps(seen.target) && lead.vector != known.lead() &&
         wave.has_strain({lead.vector, lead.reflector_port});
}

}  // namespace

Strain strain_of(const Observation& o) {
  return {o.vector, o.vector == Vector::kReflected ? o.packet.source_port : 0};
}

bool Wave::has_strain(Strain strain) const {
  const std::vector<Part>& parts = incident.evidence.parts;
  return std::any_of(parts.begin(), parts.end(), [&](const Part& part) {
    // A later fragment has no port to tell its service by.
    return part.vector == strain.first &&
           (strain.second == 0 || part.reflector_port == strain.second);
  });
}

bool Wave::covers(const Observation& o) const {
  const Evidence& evidence = incident.evidence;
  if (o.packet.is_arp) {
    return o.vector == evidence.lead() && o.packet.source_mac == evidence.top_mac;
  }
  // The rest of a culprit's sessions passes for good traffic, and is not.
  const bool takes_sessions = is_session(evidence.lead());
  if (o.vector == Vector::kTrusted && !takes_sessions) return false;
  return std::any_of(plan.signatures.begin(), plan.signatures.end(), [&](const auto& signature) {
    return (o.vector != Vector::kTrusted || !signature.sources.empty()) &&
           surely_takes(signature, o.packet);
  });
}

Incident merged(const Wave& wave, Incident more) {
  const Evidence known = wave.incident.evidence;
  Sample earlier = wave.incident.attack;
  if (!more.found_by_source) {
    // Even a shape that has stopped keeps half of the weight, since attackers go back to them.
    const double times =
        std::clamp(wave.rate() / more.evidence.peak_packets_per_second, 1.0, kMostTimesHeavier);
    const double scale = times * total_weight(more.attack) / total_weight(earlier);
    Random random(earlier.size());
    for (Observation& o : earlier) {
      o.weight *= static_cast<float>(scale);
      o.time = more.start +
               static_cast<int64_t>(random.unit() * static_cast<double>(more.end - more.start));
    }
  }
  ThinnedSample both(kMergedSample);
  for (const Sample* sample : {&earlier, &more.attack}) {
    for (const Observation& o : *sample) both.add(o);
  }
  more.attack = both.kept();
  const Evidence whole = measure(more.attack);
  more.evidence = known;
  more.evidence.parts = whole.parts;
  if (!known.target.contains(whole.target)) {
    more.evidence.target = whole.target;
    more.evidence.hosts = whole.hosts;
  }
  return more;
}

bool Waves::witness(const Observation& o, bool is_claimed, int64_t now) {
  bool is_covered = false;
  for (Wave& wave : waves_) {
    const bool covers = wave.covers(o);
    is_covered |= covers;
    if (covers && is_claimed) {
      wave.newly_seen += o.weight;
      wave.last_active = now;
    }
    if (!wave.outcome) continue;
    const bool is_aimed = wave.incident.evidence.target.contains(o.packet.destination);
    const bool is_alike =
        is_aimed && !wave.incident.found_by_source && wave.has_strain(strain_of(o));
    // Among requests, those that the signatures miss are the site's visitors.
    if (is_claimed && (covers || (is_alike && !is_session(o.vector)))) {
      wave.outcome->see_attack(o);
    } else if (is_aimed && !covers && o.vector == Vector::kTrusted) {
      wave.outcome->see_good(o);
    }
  }
  return is_covered;
}

bool Waves::cover(const Observation& o) const {
  return std::any_of(waves_.begin(), waves_.end(), [&](const Wave& w) { return w.covers(o); });
}

bool Waves::is_leftover(const Observation& o, double rate) const {
  return is_flood(o.vector) && !is_session(o.vector) &&
         std::any_of(waves_.begin(), waves_.end(), [&](const Wave& wave) {
           return wave.has_strain(strain_of(o)) && !wave.incident.found_by_source &&
                  wave.incident.evidence.target.contains(o.packet.destination) &&
                  rate < kLeftoverShare * wave.rate();
         });
}

void Waves::update_rates(double seconds) {
  if (seconds <= 0) return;
  for (Wave& wave : waves_) {
    const double rate = std::exchange(wave.newly_seen, 0) / seconds;
    wave.seen_rate += (rate - wave.seen_rate) * std::min(seconds, 1.0);
  }
}

Wave* Waves::continued_by(const Incident& incident, const std::string& subject) {
  for (Wave& wave : waves_) {
    if (is_more_of(wave, incident, subject)) return &wave;
  }
  return nullptr;
}

Wave* Waves::dwarfing(const Incident& incident) {
  const auto is_blind_flood = [](const Incident& some) {
    const Vector lead = some.evidence.lead();
    return !some.found_by_source && is_flood(lead) && !is_session(lead);
  };
  for (Wave& wave : waves_) {
    if (is_blind_flood(incident) && is_blind_flood(wave.incident) &&
        wave.concern.stance == Stance::kAct &&
        wave.incident.evidence.target.contains(incident.evidence.target) &&
        kMostTimesHeavier * incident.evidence.peak_packets_per_second < wave.rate()) {
      return &wave;
    }
  }
  return nullptr;
}

bool Waves::is_echo(const Incident& incident) const {
  return std::any_of(waves_.begin(), waves_.end(), [&](const Wave& wave) {
    const Evidence& known = wave.incident.evidence;
    // On the same target, a like flood that the wave does not continue is a new vector.
    if (!wave.incident.found_by_source && !incident.found_by_source &&
        known.target.overlaps(incident.evidence.target)) {
      return false;
    }
    Incident so_far{.evidence = known,
                    .found_by_source = wave.incident.found_by_source,
                    .start = wave.incident.start,
                    .end = wave.last_active};
    so_far.evidence.packets += wave.rate() * (incident.evidence.seconds + 1);
    return is_part_of(incident, so_far);
  });
}

Wave* Waves::find(const std::string& key) {
  for (Wave& wave : waves_) {
    if (wave.concern.key == key) return &wave;
  }
  return nullptr;
}

Wave* Waves::add(bool is_flood) {
  return waves_.size() < (is_flood ? kMaxWaves : kMaxWaves / 2) ? &waves_.emplace_back() : nullptr;
}

}  // namespace ganglion::agent::defend
