#include "agent/perceive/conclude.h"

#include <set>
#include <tuple>
#include <utility>

namespace ganglion::agent {
namespace {

constexpr double kCompanionShare = 0.05;
constexpr size_t kMaxNormalSample = 32768;

using ByVector = std::array<Sample, kVectorCount>;

Sample& of(ByVector& samples, Vector vector) { return samples[static_cast<size_t>(vector)]; }

void move_all(Sample& from, Sample& to) {
  to.insert(to.end(), from.begin(), from.end());
  from.clear();
}

template <typename Predicate>
void move_if(Sample& from, Sample& to, Predicate predicate) {
  std::copy_if(from.begin(), from.end(), std::back_inserter(to), predicate);
  std::erase_if(from, predicate);
}

Histogram<nic::Address> sources_of(const Sample& sample) {
  Histogram<nic::Address> sources;
  for (const Observation& o : sample) sources.add(o.packet.source, o.weight);
  return sources;
}

// Many ports on a host, or many neighbouring hosts, or one port across the Internet. Peer-to-peer
// clients and monitors fail often too, but scatter their tries or repeat them.
bool is_systematic(const Sample& probes, const Evidence& e) {
  if (e.destination_port.distinct >= 20 && e.host_port_pairs >= 10 * e.hosts) return true;
  if (e.packets_per_pair > 6) return false;
  if (e.lead() == Vector::kArpRequest) return e.hosts >= 64 && e.peak_packets_per_second >= 10;
  std::set<nic::Prefix> blocks;
  for (const Observation& o : probes) blocks.insert(block_of(o.packet.destination));
  if (e.hosts >= 24 && e.hosts >= 12 * blocks.size()) return true;
  return e.hosts >= 200 && !is_udp(e.lead()) && e.destination_port.distinct <= 3;
}

// A guesser runs one tool over and over, so its sessions are nearly the same size.
bool are_alike(const Sample& logins) {
  std::vector<uint32_t> sizes;
  for (const Observation& o : logins) sizes.push_back(o.content);
  std::sort(sizes.begin(), sizes.end());
  if (sizes.empty()) return false;
  const uint32_t median = sizes[sizes.size() / 2];
  return sizes[sizes.size() * 3 / 4] - sizes[sizes.size() / 4] <= std::max(median / 4, 64U);
}

class Sorter {
 public:
  explicit Sorter(const Episode& episode) : episode_(episode) {
    for (const Tally& tally : episode.tallies) {
      if (tally.alarmed) onset_ = std::min(onset_, tally.onset);
    }
  }

  bool in_episode(const Observation& o) const {
    if (o.vector == Vector::kTrusted) return false;
    if (episode_.scope == Scope::kProber && !o.is_probe) return false;
    const int64_t margin = traits(o.vector).may_be_innocent ? 0 : kTrickleMargin;
    const Tally& tally = episode_.tally(o.vector);
    const int64_t onset = tally.alarmed ? tally.onset : onset_;
    const int64_t end = tally.alarmed ? tally.last_alarm : episode_.last_alarm;
    return o.time >= onset - margin && o.time <= end + margin &&
           std::count(episode_.keys.begin(), episode_.keys.end(), scope_key(episode_.scope, o)) > 0;
  }

  bool precedes_flood(const Observation& o) const {
    return episode_.scope <= Scope::kHost && o.time < onset_;
  }

  void add_bystander(const Observation& o) { others_.push_back(o); }

  void add_suspect(Observation o, Vector in_hindsight) {
    const Vector counted_as = std::exchange(o.vector, in_hindsight);
    if (o.vector == Vector::kTrusted ||
        (episode_.scope == Scope::kProber && o.vector != counted_as)) {
      cleared_[static_cast<size_t>(counted_as)] += o.weight;
      others_.push_back(o);
    } else {
      of(suspects_, o.vector).push_back(o);
    }
  }

  std::optional<Incident> finish() {
    for (size_t index = 1; index < kVectorCount; ++index) {
      if (stands(static_cast<Vector>(index))) move_all(suspects_[index], incident_.attack);
    }
    if (incident_.attack.empty()) return std::nullopt;
    if (episode_.scope <= Scope::kHost) add_companions(measure(incident_.attack));
    attribute_sampled_fragments();
    release_light_web_clients();
    describe();
    if (episode_.scope == Scope::kProber && !is_systematic(incident_.attack, incident_.evidence)) {
      return std::nullopt;
    }
    collect_normal();
    return std::move(incident_);
  }

 private:
  // Whether the vector's alarm holds up now that its flows have had time to prove themselves.
  bool stands(Vector vector) {
    const Sample& sample = of(suspects_, vector);
    const double weight = total_weight(sample);
    if (weight < cleared_[static_cast<size_t>(vector)] / 2) return false;
    if (episode_.scope == Scope::kProber) return true;
    if (!episode_.tally(vector).alarmed) return false;
    if (vector == Vector::kShortLogin) return are_alike(sample);
    if (!is_flood(vector)) return true;
    const auto is_sampled = [](const Observation& o) { return o.is_sampled(); };
    if (sample.size() < kFewestSamples && std::all_of(sample.begin(), sample.end(), is_sampled)) {
      return false;
    }
    if (weight < traits(vector).threshold.burst / 2) return false;
    // Seen one way, a few heavy streams are downloads, and a resolver's large answers are a small
    // part of all its answers.
    if (vector == Vector::kStream) return sources_of(sample).share_of_top(5) < 0.5;
    return vector != Vector::kReflected || weight > 0.2 * ordinary_answers();
  }

  double ordinary_answers() {
    const uint16_t port = measure(of(suspects_, Vector::kReflected)).source_port.top;
    double weight = 0;
    for (const Observation& o : of(suspects_, Vector::kLookup)) {
      weight += o.packet.source_port == port ? o.weight : 0;
    }
    return weight;
  }

  // Adds what an attack drags along in amounts too small to raise an alarm of their own.
  void add_companions(const Evidence& e) {
    const auto adopt = [&](Vector vector, auto belongs) {
      Sample found;
      move_if(of(suspects_, vector), found, belongs);
      const bool is_trace = total_weight(found) < kCompanionShare * e.packets;
      move_all(found, is_trace && traits(vector).may_be_innocent ? others_ : incident_.attack);
    };
    const auto all = [](const Observation&) { return true; };
    const auto is_error = [](const Observation& o) { return !o.packet.is_echo_request(); };
    const Vector lead = e.lead();
    if (lead == Vector::kSynAck || lead == Vector::kReset) {
      adopt(Vector::kSynAck, all);
      adopt(Vector::kReset, all);
    }
    if (is_udp(lead) || lead == Vector::kIcmp) adopt(Vector::kFragment, all);
    if (is_udp(lead) || lead == Vector::kSynAck) adopt(Vector::kIcmp, is_error);
    if (lead == Vector::kReflected && e.destination_port.top_share > 0.5) {
      // Reflectors that refuse the forged request send a short error to the same port.
      move_if(of(suspects_, Vector::kLookup), incident_.attack, [&](const Observation& o) {
        return o.packet.source_port == e.source_port.top &&
               o.packet.destination_port == e.destination_port.top;
      });
    }
    if (lead == Vector::kFragment) {
      const auto is_piece = [](const Observation& o) {
        return o.packet.fragment != nic::Fragment::kWhole;
      };
      for (const Vector vector : {Vector::kUdp, Vector::kIcmp}) adopt(vector, is_piece);
    }
    if (lead == Vector::kUdp || lead == Vector::kOtherProtocol) adopt_streams(e);
  }

  // A sample seldom holds two parts of one datagram, so later fragments cannot take the verdict on
  // their own first part. They take that on the attack's first parts, if it has enough of them.
  void attribute_sampled_fragments() {
    constexpr double kMostPartsPerDatagram = 8;
    const auto is_orphan = [](const Observation& o) {
      return o.vector == Vector::kFragment && o.basis == Basis::kSamples;
    };
    Histogram<Vector> firsts;
    double orphans = 0;
    for (const Observation& o : incident_.attack) {
      if (o.packet.fragment == nic::Fragment::kFirst) firsts.add(o.vector, o.weight);
      orphans += is_orphan(o) ? o.weight : 0;
    }
    if (orphans == 0 || orphans > kMostPartsPerDatagram * firsts.total()) return;
    const Vector verdict = firsts.heaviest().key;
    for (Observation& o : incident_.attack) {
      if (is_orphan(o)) o.vector = verdict;
    }
  }

  // A flood with random content starts to look like a stream wherever its ports repeat.
  void adopt_streams(const Evidence& e) {
    const auto sources = sources_of(incident_.attack);
    Histogram<uint16_t> lengths;
    for (const Observation& o : incident_.attack) lengths.add(o.packet.length, o.weight);
    const auto usual_length = lengths.heaviest();
    Sample& streams = of(suspects_, Vector::kStream);
    move_if(streams, incident_.attack, [&](const Observation& o) {
      const auto source = sources.weights().find(o.packet.source);
      return source != sources.weights().end() &&
             source->second >= std::max(0.01 * e.packets, 100.0);
    });
    Sample alike;
    move_if(streams, alike, [&](const Observation& o) {
      return (e.source_port.top_share > 0.5 && o.packet.source_port == e.source_port.top) ||
             (usual_length.share > 0.5 && o.packet.length == usual_length.key);
    });
    move_all(alike, sources_of(alike).share_of_top(5) < 0.5 ? incident_.attack : streams);
  }

  // Where heavy clients make most of the requests, the light ones are the site's real visitors.
  void release_light_web_clients() {
    Sample requests;
    move_if(incident_.attack, requests,
            [](const Observation& o) { return o.vector == Vector::kHttpRequest; });
    const auto sources = sources_of(requests);
    const double seconds = std::max(seconds_between(onset_, episode_.last_alarm), 1.0);
    const double least = std::max(3 * seconds, sources.total() / 400);
    Sample heavy;
    move_if(requests, heavy,
            [&](const Observation& o) { return sources.weights().at(o.packet.source) >= least; });
    move_all(requests, total_weight(heavy) >= sources.total() / 2 ? others_ : heavy);
    move_all(heavy, incident_.attack);
  }

  void describe() {
    // A tunnel is counted in both directions, and blamed on the end that sends the requests.
    Sample requests = incident_.attack;
    std::erase_if(requests, [](const Observation& o) {
      return o.vector == Vector::kOddEcho && o.packet.is_echo_reply();
    });
    if (!requests.empty()) incident_.attack = std::move(requests);

    Evidence& e = incident_.evidence = measure(incident_.attack);
    const auto [first, last] = std::minmax_element(
        incident_.attack.begin(), incident_.attack.end(),
        [](const Observation& a, const Observation& b) { return a.time < b.time; });
    incident_.start = first->time;
    incident_.end = last->time;
    incident_.found_by_source = episode_.scope == Scope::kProber || episode_.scope == Scope::kPair;
    e.start_unix_ns = incident_.start + episode_.wall_offset;
    e.peak_packets_per_second =
        std::max(e.peak_packets_per_second, std::min(episode_.peak_packets, e.packets));
    // A sample in which sources keep repeating has met them all.
    if (e.packets > 1.01 * static_cast<double>(incident_.attack.size()) &&
        e.sources > 0.1 * static_cast<double>(incident_.attack.size())) {
      e.sources = std::clamp(episode_.sources.estimate(), e.sources, e.packets);
    }
    if (const float baseline = episode_.tally(e.lead()).baseline; baseline >= 0) {
      e.baseline_packets_per_second = baseline;
    }
  }

  void collect_normal() {
    for (Sample& sample : suspects_) move_all(sample, others_);
    const Evidence& e = incident_.evidence;
    // The rest of a culprit's own sessions is no more innocent than the packets that were counted.
    std::set<std::tuple<nic::Address, uint8_t, uint16_t, uint32_t>> culprits;
    const auto session_of = [](const Observation& o) {
      const nic::Packet& p = o.packet;
      return std::tuple(p.source, p.protocol, p.destination_port, p.is_udp() ? o.content : 0);
    };
    for (const Observation& o : incident_.attack) {
      if (is_session(o.vector)) culprits.insert(session_of(o));
    }
    incident_.has_tunnels = std::any_of(others_.begin(), others_.end(), [](const Observation& o) {
      return o.packet.framing.tunnel != nic::Tunnel::kNone;
    });
    std::erase_if(others_, [&](const Observation& o) {
      const bool from_prober = episode_.scope == Scope::kProber &&
                               (o.is_probe || o.vector != Vector::kTrusted) &&
                               o.packet.source == episode_.first.packet.source;
      return !e.target.contains(o.packet.destination) || o.packet.is_arp || from_prober ||
             culprits.contains(session_of(o));
    });
    const size_t stride = others_.size() / (kMaxNormalSample + 1) + 1;
    for (size_t index = 0; index < others_.size(); index += stride) {
      incident_.normal.push_back(others_[index]);
      incident_.normal.back().weight *= static_cast<float>(stride);
    }
  }

  const Episode& episode_;
  int64_t onset_ = INT64_MAX;
  ByVector suspects_;
  std::array<double, kVectorCount> cleared_{};
  Sample others_;
  Incident incident_;
};

}  // namespace

std::optional<Incident> conclude(const Episode& episode, const Reservoir& history,
                                 const Classifier& classifier) {
  Sorter sorter(episode);
  const auto add = [&](const Reservoir& reservoir, bool are_claimed) {
    for (Observation o : reservoir.kept()) {
      o.weight *= reservoir.weight();
      if (are_claimed || sorter.in_episode(o)) {
        sorter.add_suspect(o, classifier.in_hindsight(o));
      } else {
        sorter.add_bystander(o);
      }
    }
  };
  for (const Tally& tally : episode.tallies) add(tally.packets, true);
  add(history, false);
  return sorter.finish();
}

std::optional<Incident> conclude_so_far(const Episode& episode, Sample claimed,
                                        const Sample& history, const Hindsight& hindsight) {
  Sorter sorter(episode);
  for (const Observation& o : history) {
    if (sorter.in_episode(o)) {
      claimed.push_back(o);
    } else {
      sorter.add_bystander(o);
    }
  }
  const std::vector<Vector> verdicts = hindsight(claimed);
  for (size_t index = 0; index < claimed.size(); ++index) {
    if (!sorter.precedes_flood(claimed[index])) {
      sorter.add_suspect(claimed[index], verdicts[index]);
    } else if (verdicts[index] == Vector::kTrusted) {
      sorter.add_bystander(claimed[index]);
    }
  }
  return sorter.finish();
}

}  // namespace ganglion::agent
