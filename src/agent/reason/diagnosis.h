#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/perceive/incident.h"

namespace ganglion::agent {

enum class Diagnosis : uint8_t {
  kSynFlood,
  kTcpReflection,
  kTcpFlood,
  kUdpAmplification,
  kUdpFlood,
  kIcmpFlood,
  kFragmentFlood,
  kHttpFlood,
  kIpFlood,
  kCarpetBombing,
  kPortScan,
  kHostSweep,
  kArpSpoofing,
  kDhcpFlood,
  kDnsTunnel,
  kIcmpTunnel,
  kPasswordGuessing,
  kBenignSurge,
};
constexpr size_t kDiagnosisCount = 18;

struct DiagnosisWords {
  std::string_view name;     // For JSON.
  std::string_view title;    // For people.
  std::string_view option;   // The word that the model scores.
  std::string_view subject;  // How a note is asked about it.
};

const DiagnosisWords& words(Diagnosis diagnosis);

// Every kind of incident, and amplification by its six most common services.
std::vector<std::string> common_subjects();

// The traffic that a note is asked about: the diagnosis, then any other large part of the incident.
std::vector<std::string> subjects_of(Diagnosis diagnosis, const Evidence& evidence);

}  // namespace ganglion::agent
