#pragma once

#include <mutex>

#include "agent/troubleshoot/case_book.h"
#include "agent/troubleshoot/finding.h"
#include "agent/troubleshoot/link_watch.h"
#include "agent/troubleshoot/neighbour_watch.h"
#include "agent/troubleshoot/prober.h"
#include "agent/troubleshoot/route_book.h"
#include "nic/port/port.h"

namespace ganglion::agent {

struct InquirySetup {
  std::vector<nic::Prefix> protect;
  std::vector<nic::Prefix> may_probe;
  std::vector<const nic::Port*> ports;
  bool is_wire = false;
  std::vector<std::string> interfaces;  // Whose queues and carriers always matter.
};

// Gathers the evidence on a live network: packets, links, queues and probes. All but see() is for
// one thread.
class Inquiry {
 public:
  explicit Inquiry(InquirySetup setup);

  void see(size_t port, std::span<const nic::Frame> frames);
  // Ends a slice, and returns its tallies. The routes of `followed` are kept up to date.
  std::vector<SliceTally> take_stock(std::span<const Suspect> followed, int64_t now);
  const std::vector<FaultFinding>& findings() const { return findings_; }

  // Asks for probes unless a round has ended since `fresh_since`. Returns whether one has, or else
  // none can ever be sent.
  bool has_probed(const Suspect& suspect, int64_t fresh_since, int64_t now);
  const ProbeReport* probes_of(const Suspect& suspect) const {
    return prober_.latest(suspect.service.host);
  }
  // Probes the suspects that have no diagnosis yet, with what the limits leave.
  void probe_the_rest(int64_t now);

  const RouteBook& routes() const { return routes_; }
  const LinkWatch& links() const { return links_; }
  uint64_t left_out() const { return left_out_ + book_.left_out(); }

 private:
  struct Tap {
    Tap(const InquirySetup& setup, uint64_t salt, const ProbePorts& probe_ports)
        : tracker(setup.protect, salt, &probe_ports) {}

    std::mutex mutex;
    FaultTracker tracker;
    std::optional<int64_t> replay_time;  // For a file, whose frames keep their own time.
  };

  std::vector<SliceTally> end_slice(int64_t now);
  std::set<std::string> interfaces_that_matter(std::span<const Suspect> followed) const;
  void read_links(const std::set<std::string>& interfaces, int64_t now);
  ProbeOrder order_for(const Suspect& suspect) const;

  InquirySetup setup_;
  ProbePorts probe_ports_;
  std::vector<std::unique_ptr<Tap>> taps_;
  CaseBook book_;
  LinkWatch links_;
  NeighbourWatch neighbours_;
  RouteBook routes_;
  Prober prober_;
  std::vector<Suspect> suspects_;
  std::vector<FaultFinding> findings_;
  uint64_t left_out_ = 0;
};

}  // namespace ganglion::agent
