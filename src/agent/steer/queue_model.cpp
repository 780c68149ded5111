#include "agent/steer/queue_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <limits>

namespace ganglion::agent::steer {
namespace {

constexpr double kFirstLanePackets = 1000;

struct Lane {
  double limit_packets = 0;
  double limit_bytes = 0;
  double packets = 0;
  double bytes = 0;
  std::deque<Parcel*> waiting;

  void admit(Parcel& parcel) {
    if (parcel.packets == 0) return;
    const double size = parcel.bytes / parcel.packets;
    const double room = limit_bytes > 0 ? (limit_bytes - bytes) / size : limit_packets - packets;
    const auto kept =
        static_cast<float>(std::clamp<double>(room < 0.999 ? 0 : room, 0, parcel.packets));
    parcel.lost += parcel.packets - kept;
    parcel.packets = kept;
    parcel.bytes = static_cast<float>(kept * size);
    if (kept == 0) return;
    waiting.push_back(&parcel);
    packets += parcel.packets;
    bytes += parcel.bytes;
  }

  Parcel& pop() {
    Parcel& parcel = *waiting.front();
    waiting.pop_front();
    packets -= parcel.packets;
    bytes -= parcel.bytes;
    return parcel;
  }
};

// A backlog of packets that are as large as these are on average.
std::vector<Parcel> backlog_like(const std::vector<Parcel>& parcels, double backlog_bytes) {
  double bytes = 0;
  double packets = 0;
  for (const Parcel& parcel : parcels) {
    bytes += parcel.bytes;
    packets += parcel.packets;
  }
  if (bytes == 0 || backlog_bytes == 0) return {};
  const double waiting = backlog_bytes * packets / bytes;
  const double pieces = std::clamp(std::floor(waiting), 1.0, 1000.0);
  const Parcel piece{0, 0, static_cast<float>(backlog_bytes / pieces),
                     static_cast<float>(waiting / pieces)};
  std::vector<Parcel> backlog(static_cast<size_t>(pieces), piece);
  return backlog;
}

}  // namespace

void serve(std::vector<Parcel>& parcels, const Bottleneck& bottleneck, double standing_bytes) {
  std::array<Lane, 2> lanes{
      {{kFirstLanePackets}, {bottleneck.limit_packets, bottleneck.limit_bytes}}};
  std::vector<Parcel> standing = backlog_like(parcels, standing_bytes);
  for (Parcel& parcel : standing) lanes[1].admit(parcel);

  double ready = 0;  // When the bucket is next out of debt.
  const auto send_until = [&](double time) {
    while (ready <= time && !(lanes[0].waiting.empty() && lanes[1].waiting.empty())) {
      Parcel& parcel = lanes[lanes[0].waiting.empty() ? 1 : 0].pop();
      parcel.time = std::max(parcel.time, ready);
      ready = std::max(ready, parcel.time - bottleneck.burst_seconds) +
              8 * parcel.bytes / bottleneck.rate;
    }
  };
  for (Parcel& parcel : parcels) {
    send_until(parcel.time);
    lanes[parcel.is_first ? 0 : 1].admit(parcel);
  }
  send_until(std::numeric_limits<double>::infinity());
}

}  // namespace ganglion::agent::steer
