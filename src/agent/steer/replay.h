#pragma once

#include "agent/steer/queue_model.h"
#include "agent/steer/scene.h"

namespace ganglion::agent::steer {

// A goal counts as at risk from this share of its delay limit.
constexpr double kDelayMargin = 0.8;

// What some traffic meets.
struct Quality {
  double packets = 0;
  double delay = 0;  // The 99th percentile, in seconds.
  double loss = 0;
  // For a goal: when its first packet is late or lost, and the link that treats it worst.
  std::optional<double> breaks_in;
  size_t link = 0;

  bool meets(const Goal& goal, double delay_margin = 1) const;
  // 1 at the tighter limit, and more beyond it.
  double strain(const Goal& goal) const;
};

struct Outcome {
  std::vector<Quality> goals;
  Quality others;
  // The shares that links cannot carry, were the load to last: of the others, and of everything.
  double others_shortfall = 0;
  double shortfall = 0;
};

// The load to replay.
struct Load {
  double from = 0;  // The forecast for this many seconds ahead holds at the start,
  double to = 0;    // and this one at the end.
  double seconds = 2;
  double others_scale = 1;  // For the traffic of no goal.
  bool starts_with_backlog = false;
};

// The twin: the last window of traffic, looped and sped up to the forecast, through the links as
// any steps would leave them. Senders do not react. It refers to the scene.
class Replay {
 public:
  Replay(const Scene& scene, const Load& load);

  Outcome with(std::span<const Step> steps) const;

 private:
  struct Origin {
    const Strand* strand = nullptr;
    const nic::Packet* packet = nullptr;  // Null where only counters show the load.
  };

  void add(const Strand& strand);
  void sum_up(size_t link, std::span<const Parcel> parcels,
              std::vector<std::vector<std::pair<double, float>>>& delays, Outcome& outcome) const;

  const Scene& scene_;
  Load load_;
  std::vector<Origin> origins_;
  std::vector<Parcel> parcels_;
};

// The stretches in the last window in which a link was offered more than it could send.
struct Microbursts {
  size_t count = 0;
  double peak_rate = 0;     // Over one millisecond.
  double longest_wait = 0;  // That they cause.
};

Microbursts find_microbursts(const Scene& scene, size_t link, double least_wait);

}  // namespace ganglion::agent::steer
