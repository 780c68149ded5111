#pragma once

#include "rules/enforce/back_end.h"

namespace ganglion::rules {

// A FlowSpec route, or a blackhole route for `match.destination`.
struct BgpRoute {
  bool is_flow = false;
  Match match;  // Its only source is `source_net`, which may be a host.
  // What a FlowSpec route lets through: empty for all of it.
  std::optional<uint64_t> bytes_per_second;

  // The large community by which we know it in a listing. It depends on the match alone.
  std::string tag() const;
};
constexpr std::string_view kOurBgpTags = "4200026465:";  // A private AS number.

// A BGP daemon that is run by the site.
class Speaker {
 public:
  // `target` is "gobgp HOST:PORT" or "exabgp PATH".
  static std::unique_ptr<Speaker> open(std::string_view target, const Settings& settings);
  virtual ~Speaker() = default;

  virtual Status announce(const BgpRoute& route) = 0;
  // Succeeds if it is not there.
  virtual Status withdraw(const BgpRoute& route) = 0;
  // A line for each route that it has of this one's family, or at least for its destination.
  virtual Result<std::string> listing(const BgpRoute& route) = 0;
  // Whether the site's route to the same place can stand beside ours.
  virtual bool keeps_apart(const BgpRoute& route) const = 0;
};

}  // namespace ganglion::rules
