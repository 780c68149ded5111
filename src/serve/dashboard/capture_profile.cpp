#include "serve/dashboard/capture_profile.h"

namespace ganglion::serve::dashboard {

// Makes the last step the one that holds `now_ns`.
void CaptureProfile::reach(int64_t now_ns) {
  for (; now_ns / step_ns_ >= static_cast<int64_t>(kMaxSteps); step_ns_ *= 2) {
    std::vector<Step> merged;
    for (size_t at = 0; at < steps_.size(); ++at) {
      if (at % 2 == 0) merged.push_back({steps_[at].unix_seconds});
      merged.back().packets += steps_[at].packets;
      merged.back().bits += steps_[at].bits;
    }
    steps_ = std::move(merged);
  }
  const auto index = static_cast<size_t>(now_ns / step_ns_);
  while (steps_.size() < index) steps_.push_back({steps_.back().unix_seconds + step_seconds()});
  if (steps_.size() > index) return;
  const int64_t start_ns = clock_.wall_offset() + now_ns - now_ns % step_ns_;
  steps_.push_back({static_cast<double>(start_ns) / nic::kSecond});
}

void CaptureProfile::observe(std::span<const nic::Frame> frames) {
  for (const nic::Frame& frame : frames) {
    const int64_t now_ns = clock_.advance(frame.time_ns);
    if (now_ns >= static_cast<int64_t>(steps_.size()) * step_ns_) reach(now_ns);
    steps_.back().packets += frame.weight;
    steps_.back().bits += 8.0 * frame.wire_length * frame.weight;
  }
}

JsonObject CaptureProfile::json() const {
  const auto list = [&](double Step::*member, double divisor) {
    std::vector<std::string> values;
    values.reserve(steps_.size());
    for (const Step& step : steps_) values.push_back(json_number(step.*member / divisor));
    return json_list(values);
  };
  return JsonObject()
      .add("step_seconds", step_seconds())
      .add("slots", steps_.size())
      .raw("unix", list(&Step::unix_seconds, 1))
      .raw("packets", list(&Step::packets, step_seconds()))
      .raw("bits", list(&Step::bits, step_seconds()));
}

}  // namespace ganglion::serve::dashboard
