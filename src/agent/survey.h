#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/perceive/perception.h"
#include "agent/troubleshoot/capture_faults.h"
#include "nic/telemetry/decoder.h"

namespace ganglion::agent {

// What a capture is analysed as.
enum class CaptureInput : uint8_t {
  kAuto,     // Its packets, and its exports if their senders are named or it holds little else.
  kPackets,  // Exports are just UDP.
  kExports,  // Only the traffic that its exports describe.
};

struct SurveyOptions {
  std::vector<nic::Prefix> protect;
  CaptureInput input = CaptureInput::kAuto;
  nic::DecoderOptions decoder;
  nic::ExporterTable templates;                                // Known beforehand.
  std::function<void(std::span<const nic::Frame>)> on_frames;  // If set, it sees them all too.
};

struct ExportSummary {
  bool analysed = false;
  uint64_t whole_datagrams = 0;
  std::vector<nic::Address> exporters;  // The first few.
  nic::DecoderCounters counters;
  uint64_t late_flows = 0;
  uint64_t unparsed_samples = 0;
  bool resembled_flood = false;  // The datagrams themselves did, and that incident was left out.
};

struct Survey {
  std::vector<Incident> incidents;
  PerceptionCounters counters;
  ExportSummary exports;
  std::string cut;  // Why the capture ended early, if it did.
  CapturedFaults faults;
};

// Finds the incidents and faults in a capture file, which is read once.
Result<Survey> survey_capture(const std::string& path, SurveyOptions options);

}  // namespace ganglion::agent
