#pragma once

#include <bitset>

#include "agent/troubleshoot/probe.h"
#include "base/descriptor.h"

namespace ganglion::agent {

// None of these blocks.

// Echo requests that may not be fragmented. It needs CAP_NET_RAW.
class Pinger {
 public:
  static constexpr size_t kMaxPings = 128;

  static Result<Pinger> open(nic::Address host, const std::string& interface);

  // `bytes` is the length of the IP packet. False if this machine knows that it is too long.
  bool send(uint16_t number, uint32_t bytes);
  const std::bitset<kMaxPings>& answered();
  uint32_t route_mtu() const;

 private:
  Descriptor socket_;
  bool is_v4_ = true;
  uint16_t id_ = 0;
  std::bitset<kMaxPings> answered_;
};

// One TCP connection that sends nothing, or one DNS query for the root's name servers.
class ServiceCall {
 public:
  static Result<ServiceCall> open(const Service& service, bool is_dns, ProbePorts& ports);

  ProbeReport::Reply reply();

 private:
  Descriptor socket_;
  bool is_dns_ = false;
};

// Asks who has an address. The ARP probe has no sender address (RFC 5227), so it alters no cache.
class OwnerCall {
 public:
  static Result<OwnerCall> open(nic::Address address, const std::string& interface);

  void send();
  const std::vector<nic::Mac>& owners();

 private:
  Descriptor socket_;
  nic::Address address_;
  nic::Mac mac_{};
  int index_ = 0;
  std::vector<nic::Mac> owners_;
};

}  // namespace ganglion::agent
