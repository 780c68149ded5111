#pragma once

#include <map>
#include <mutex>

#include "agent/defend/traffic_memory.h"
#include "agent/defend/wave.h"
#include "agent/perceive/perception.h"

namespace ganglion::agent::defend {

// An alarm that has held up, on packets that no wave accounts for.
struct Sighting {
  Incident incident;
  uint64_t episode = 0;
  // It rests on a flood's first tenth of a second, in which a real client may not have answered.
  bool is_early = false;
  // It is earlier still, for looking like an attack that the fleet knows, and holds only if it is.
  bool is_on_sight = false;
};

// Watches one kind of input. Packet threads only count, and share a lock with the job's thread for
// as long as it takes to copy their samples. All judging is done outside it.
class Lookout {
 public:
  explicit Lookout(std::vector<nic::Prefix> protect)
      : perception_(std::move(protect), Perception::Use::kHarvest) {}

  // From any thread.
  void see(std::span<const nic::Frame> frames);
  void see(std::span<const nic::FlowSlice> slices);

  // Takes in what has come. The input has reached `unix_ns`, which is `now` on the job's clock.
  void gather(int64_t unix_ns, int64_t now, Waves& waves, std::span<const Suggestion> suggestions);
  // Judges one episode that is due. Returns false if none is.
  bool look(int64_t now, bool only_early, const Waves& waves, std::optional<Sighting>& sighting);
  // The sighting has been dealt with, so its packets are not judged again.
  void dismiss(const Sighting& sighting) { suspicions_.erase(sighting.episode); }
  // Keeps a wave's first packets from passing for good traffic, now or when it returns.
  void forget(const Wave& wave);
  // Suspects like the incident's that came shortly before it, which concluding leaves out.
  Sample strays_before(const Incident& incident) const;
  Sample good_traffic_to(const nic::Prefix& target) const;
  // Whether a flood has just begun, so that nothing slow should be started.
  bool is_about_to_look() const;

  std::vector<Baseline> baselines();
  void restore(std::span<const Baseline> baselines);
  PerceptionCounters counters();

 private:
  // An episode's recent packets that no wave covers.
  struct Suspicion {
    Episode episode;
    ThinnedSample packets{4096};
    int64_t early_look = INT64_MAX;
    int64_t next_look = INT64_MAX;
    int64_t last_packet = 0;
    int looks = 0;
    bool is_familiar = false;  // Its latest packets are, so it is looked at without waiting.
  };

  void add(Harvest::Claim claim, int64_t now, std::span<const Suggestion> suggestions);
  std::optional<Incident> judge(Suspicion& suspicion, int64_t now, bool is_early,
                                const Waves& waves);

  std::mutex mutex_;
  Perception perception_;  // Guarded by `mutex_`.
  TrafficMemory memory_;
  std::map<uint64_t, Suspicion> suspicions_;
};

}  // namespace ganglion::agent::defend
