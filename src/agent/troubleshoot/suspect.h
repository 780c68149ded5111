#pragma once

#include "agent/troubleshoot/fault.h"
#include "agent/troubleshoot/service.h"

namespace ganglion::agent {

// Symptoms, each with the measurement behind it.
struct Signs {
  struct Sign {
    Symptom symptom = Symptom::kResends;
    std::string evidence;
  };

  Symptoms symptoms;
  std::vector<Sign> list;

  // The first evidence for a symptom is kept.
  void add(Symptom symptom, std::string evidence) {
    if (symptoms.has(symptom)) return;
    symptoms.add(symptom);
    list.push_back({symptom, std::move(evidence)});
  }
};

// A service, address or link at which something looks wrong.
struct Suspect {
  Service service;  // Blank for a link on its own.
  nic::Address client;
  nic::Address receiver;  // Whose window is shut.
  std::string interface;  // Of this machine, if its carrier or queue is among the signs.
  std::string route;      // The interface by which its far end is reached, if known.
  Signs signs;
  std::string takeover;     // Evidence of a conflict that a probe for the owners would overrule.
  uint32_t lost_bytes = 0;  // The length of a packet that does not get through, if known.
  uint32_t path_mtu = 0;    // If known.
  bool is_dns = false;
  bool goes_unanswered = false;  // Perhaps only where the capture cannot see.
  bool delivers_large = false;   // Full-sized segments have just got through.
  bool may_be_flapping = false;  // There was one outage, and a second would change the diagnosis.
  bool link_bounced = false;     // Lately, which explains any loss for now.

  // Once any probes have had their say.
  void weigh_takeover() {
    if (!takeover.empty() && !signs.symptoms.has(Symptom::kOneOwner)) {
      signs.add(Symptom::kTwoOwners, takeover);
    }
  }
  bool is_link() const { return service == Service(); }
};

}  // namespace ganglion::agent
