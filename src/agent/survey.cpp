#include "agent/survey.h"

#include "agent/perceive/export_perception.h"
#include "nic/capture/reader.h"
#include "nic/telemetry/export_finder.h"

namespace ganglion::agent {
namespace {

// Exports can be forged, so a few among other traffic must not speak for it. Nor is a flood of
// them, replayed or from spoofed senders, a capture of exports.
constexpr double kExportShare = 0.9;
constexpr size_t kMostUnnamedExporters = 64;

class Surveyor {
 public:
  explicit Surveyor(SurveyOptions options)
      : input_(options.input),
        trusts_exports_(input_ == CaptureInput::kExports || !options.decoder.allowed.empty()),
        packets_(options.protect),
        faults_(options.protect),
        exported_(options.protect),
        decoder_(std::move(options.decoder), std::move(options.templates)) {}

  void observe(std::span<const nic::Frame> frames) {
    packets_.observe(frames);
    if (input_ != CaptureInput::kExports) faults_.observe(frames);
    if (input_ == CaptureInput::kPackets) return;
    for (const nic::Frame& frame : frames) look_for_export(frame);
  }

  Survey finish() {
    Survey survey{packets_.finish(), packets_.counters()};
    if (input_ == CaptureInput::kExports) survey.incidents.clear();
    summary_.analysed = trusts_exports_ || is_capture_of_exports();
    if (summary_.analysed) {
      summary_.resembled_flood = std::erase_if(survey.incidents, [&](const Incident& incident) {
                                   return is_made_of_exports(incident);
                                 }) > 0;
      merge_incidents(survey.incidents, exported_.finish());
      const PerceptionCounters counters = exported_.counters();
      survey.counters.add_losses(counters);
      summary_.unparsed_samples = counters.packets - counters.outcomes[0];
      summary_.late_flows = exported_.late_flows();
    }
    survey.faults = faults_.finish(survey.incidents);
    summary_.counters = decoder_.counters();
    survey.exports = summary_;
    return survey;
  }

 private:
  void look_for_export(const nic::Frame& frame) {
    nic::Packet packet;
    nic::Bytes payload;
    if (nic::parse(frame, packet, payload) != nic::ParseOutcome::kParsed || packet.is_arp) return;
    const auto found = finder_.find(packet, payload, frame.time_ns);
    if (!found) {
      ++(is_echo_of_export(packet) ? echoes_ : others_);
      return;
    }
    const nic::Export& message = decoder_.decode(found->datagram);
    if (!decoder_.allows(packet.source)) return;
    if (found->is_whole) note_exporter(packet.source);
    repeats_ += found->is_repeat ? 1 : 0;
    damaged_ += found->is_whole ? 0 : 1;
    // Spreading flows is costly, and not to be done for exports that will be ignored.
    gave_up_ |= exported_.is_full() && !trusts_exports_ && !is_capture_of_exports();
    if (!gave_up_) exported_.observe(message);
  }

  // The rest of a fragmented export, or a refusal from a host where no collector listens.
  bool is_echo_of_export(const nic::Packet& packet) const {
    return (packet.fragment == nic::Fragment::kLater && is_exporter(packet.source)) ||
           (packet.is_icmp() && is_exporter(packet.destination));
  }

  bool is_exporter(nic::Address address) const {
    return std::count(summary_.exporters.begin(), summary_.exporters.end(), address) > 0;
  }

  void note_exporter(nic::Address address) {
    ++summary_.whole_datagrams;
    if (summary_.exporters.size() <= kMostUnnamedExporters && !is_exporter(address)) {
      summary_.exporters.push_back(address);
    }
  }

  // A mirror port may show each datagram twice.
  bool is_replayed() const { return 3 * repeats_ > 2 * summary_.whole_datagrams; }

  bool is_capture_of_exports() const {
    const uint64_t whole = summary_.whole_datagrams;
    const uint64_t exports = whole + std::min(damaged_, whole);
    const uint64_t all = whole + damaged_ + others_ + echoes_ - std::min(echoes_, exports);
    return whole > 0 && !gave_up_ && !is_replayed() &&
           summary_.exporters.size() <= kMostUnnamedExporters &&
           static_cast<double>(exports) >= kExportShare * static_cast<double>(all);
  }

  // An exporter that empties its cache sends a burst of much the same headers.
  bool is_made_of_exports(const Incident& incident) const {
    return !is_replayed() &&
           std::all_of(incident.attack.begin(), incident.attack.end(), [&](const Observation& o) {
             return finder_.carries_exports(o.packet) && decoder_.allows(o.packet.source);
           });
  }

  CaptureInput input_;
  bool trusts_exports_;
  Perception packets_;
  CaptureDiagnosis faults_;
  ExportPerception exported_;
  nic::ExportFinder finder_;
  nic::ExportDecoder decoder_;
  ExportSummary summary_;
  uint64_t repeats_ = 0;
  uint64_t damaged_ = 0;
  uint64_t echoes_ = 0;
  uint64_t others_ = 0;
  bool gave_up_ = false;
};

}  // namespace

Result<Survey> survey_capture(const std::string& path, SurveyOptions options) {
  GANGLION_ASSIGN(auto reader, nic::CaptureReader::open(path));
  const auto on_frames = std::move(options.on_frames);
  Surveyor surveyor(std::move(options));
  while (true) {
    GANGLION_ASSIGN(const auto frames, reader.read());
    if (frames.empty()) break;
    surveyor.observe(frames);
    if (on_frames) on_frames(frames);
  }
  Survey survey = surveyor.finish();
  survey.cut = reader.warning();
  return survey;
}

}  // namespace ganglion::agent
