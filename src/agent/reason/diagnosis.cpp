#include "agent/reason/diagnosis.h"

#include <array>

#include "agent/perceive/services.h"

namespace ganglion::agent {
namespace {

constexpr double kLargePart = 0.25;

constexpr std::array<DiagnosisWords, kDiagnosisCount> kWords{{
    {"syn_flood", "SYN flood", " SYN", "SYN flood"},
    {"tcp_reflection", "TCP reflection", " reflection", "SYN-ACK reflection"},
    {"tcp_flood", "TCP flood", " TCP", "TCP flood"},
    {"udp_amplification", "UDP amplification", " amplification", "UDP amplification"},
    {"udp_flood", "UDP flood", " UDP", "UDP flood"},
    {"icmp_flood", "ICMP flood", " ping", "ICMP flood"},
    {"fragment_flood", "Fragment flood", " fragment", "fragment flood"},
    {"http_flood", "HTTP request flood", " HTTP", "HTTP flood"},
    {"ip_flood", "IP protocol flood", " protocol", "IP flood"},
    {"carpet_bombing", "Carpet bombing", " carpet", ""},
    {"port_scan", "Port scan", " scan", "port scan"},
    {"host_sweep", "Host sweep", " sweep", "host sweep"},
    {"arp_spoofing", "ARP spoofing", " ARP", "ARP spoofing"},
    {"dhcp_flood", "DHCP flood", " DHCP", "DHCP flood"},
    {"dns_tunnel", "DNS tunnel", " DNS", "DNS tunnel"},
    {"icmp_tunnel", "ICMP tunnel", " covert", "ICMP tunnel"},
    {"password_guessing", "Password guessing", " password", "password guessing"},
    {"benign_surge", "Benign surge", " normal", ""},
}};

std::string amplification_subject(uint16_t port) {
  const std::string_view service = reflector_name(port);
  return std::string(service.empty() ? "UDP" : service) + " amplification";
}

std::string subject_of(const Part& part) {
  const auto subject = [](Diagnosis diagnosis) { return std::string(words(diagnosis).subject); };
  switch (part.vector) {
    case Vector::kSyn:
      return subject(Diagnosis::kSynFlood);
    case Vector::kSynAck:
      return subject(Diagnosis::kTcpReflection);
    case Vector::kReset:
    case Vector::kStrayTcp:
      return subject(Diagnosis::kTcpFlood);
    case Vector::kReflected:
      return amplification_subject(part.reflector_port);
    case Vector::kIcmp:
      return subject(Diagnosis::kIcmpFlood);
    case Vector::kFragment:
      return subject(Diagnosis::kFragmentFlood);
    case Vector::kHttpRequest:
      return subject(Diagnosis::kHttpFlood);
    default:
      return subject(is_udp(part.vector) ? Diagnosis::kUdpFlood : Diagnosis::kIpFlood);
  }
}

// Resets and bare fragments mostly come in the wake of the largest part.
bool stands_alone(const Part& part, const Evidence& evidence) {
  return part.share >= kLargePart && part.vector != Vector::kReset &&
         part.vector != Vector::kFragment &&
         (part.vector == Vector::kReflected || !is_udp(part.vector) || !is_udp(evidence.lead()));
}

}  // namespace

const DiagnosisWords& words(Diagnosis diagnosis) { return kWords[static_cast<size_t>(diagnosis)]; }

std::vector<std::string> common_subjects() {
  std::vector<std::string> subjects;
  for (const DiagnosisWords& kind : kWords) {
    if (kind.subject.empty()) continue;
    subjects.emplace_back(kind.subject);
    if (&kind == &words(Diagnosis::kUdpFlood)) subjects.emplace_back("DNS flood");
    if (&kind != &words(Diagnosis::kUdpAmplification)) continue;
    for (const uint16_t port : {53, 123, 161, 389, 1900, 11211})
      subjects.push_back(amplification_subject(port));
  }
  return subjects;
}

std::vector<std::string> subjects_of(Diagnosis diagnosis, const Evidence& evidence) {
  std::vector<std::string> subjects{std::string(words(diagnosis).subject)};
  if (diagnosis == Diagnosis::kUdpAmplification) {
    subjects[0] = amplification_subject(evidence.source_port.top);
  } else if (diagnosis == Diagnosis::kUdpFlood && evidence.destination_port.top == 53) {
    subjects[0] = "DNS flood";
  } else if (subjects[0].empty()) {
    subjects[0] = subject_of(evidence.parts.front());
  }
  if (diagnosis > Diagnosis::kCarpetBombing) return subjects;
  // From a reflecting service's port, an operator may well call it amplification.
  if ((diagnosis == Diagnosis::kUdpFlood || diagnosis == Diagnosis::kFragmentFlood) &&
      evidence.source_port.top_share >= kLargePart &&
      !reflector_name(evidence.source_port.top).empty()) {
    subjects.push_back(amplification_subject(evidence.source_port.top));
  }
  for (size_t index = 1; index < evidence.parts.size(); ++index) {
    const std::string subject = subject_of(evidence.parts[index]);
    if (stands_alone(evidence.parts[index], evidence) &&
        std::find(subjects.begin(), subjects.end(), subject) == subjects.end()) {
      subjects.push_back(subject);
    }
  }
  return subjects;
}

}  // namespace ganglion::agent
