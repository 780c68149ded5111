#pragma once

#include <optional>
#include <vector>

#include "agent/perceive/observation.h"

namespace ganglion::agent {

// Follows which MAC holds which address, in fixed tables where a collision replaces the entry.
class ArpWatch {
 public:
  // The forged message, if this one shows that its sender lies. It may be an earlier message.
  std::optional<nic::Packet> observe(const nic::Packet& arp, int64_t now);

  uint64_t evictions() const { return evictions_; }

 private:
  struct Binding {
    nic::Address address;
    nic::Mac owner{};
    nic::Mac latest{};
    int64_t seen = 0;
    int changes = 0;
  };
  struct Station {
    nic::Mac mac{};
    nic::Address asks_as;
    std::optional<nic::Packet> unrequested;
    int unrequested_count = 0;
  };
  struct Request {
    uint64_t key = 0;
    int64_t time = 0;
  };

  bool is_unrequested_reply(const nic::Packet& arp, int64_t now);
  bool contests_binding(const nic::Packet& arp, bool unrequested, int64_t now);
  std::optional<nic::Packet> has_two_identities(const nic::Packet& arp, bool unrequested);

  static constexpr size_t kSlots = 4096;
  std::vector<Binding> bindings_{kSlots};
  std::vector<Station> stations_{kSlots};
  std::vector<Request> requests_{kSlots};
  uint64_t evictions_ = 0;
};

}  // namespace ganglion::agent
