#include "agent/defend/inputs.h"

#include <charconv>

#include "base/stopwatch.h"

namespace ganglion::agent::defend {
namespace {

constexpr size_t kSampleInput = 1;
constexpr size_t kFlowInput = 2;
constexpr size_t kInputCount = 3;
constexpr std::string_view kBaselinesHeading = "ganglion-baselines 1\n";

// Reads a number and the character that follows it.
template <typename Number>
bool take_number(std::string_view& text, Number& number, char then) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  if (error != std::errc() || !text.starts_with(then)) return false;
  text.remove_prefix(1);
  return true;
}

}  // namespace

Inputs::Inputs(const std::vector<nic::Prefix>& protect, bool has_exports, Seconds flow_delay)
    : flow_delay_(static_cast<int64_t>(flow_delay.count() * nic::kSecond)) {
  while (lookouts_.size() < (has_exports ? kInputCount : 1)) lookouts_.emplace_back(protect);
}

void Inputs::see(const nic::Export& message) {
  if (lookouts_.size() < kInputCount) return;
  for (const nic::ExportRecord& record : message.records) {
    if (record.sample) lookouts_[kSampleInput].see({&*record.sample, 1});
    if (record.flows.empty()) continue;
    const std::lock_guard lock(spreader_mutex_);
    for (const nic::FlowRecord& flow : record.flows) spreader_.add(flow);
  }
}

void Inputs::gather(int64_t unix_ns, int64_t now, Waves& waves,
                    std::span<const Suggestion> suggestions) {
  constexpr double kMostSecondsOnFlows = 0.05;
  const Stopwatch stopwatch;
  int64_t flows_reach = unix_ns - flow_delay_;
  while (lookouts_.size() == kInputCount) {
    const std::lock_guard lock(spreader_mutex_);
    const auto slices = spreader_.take(flows_reach);
    if (slices.empty()) break;
    lookouts_[kFlowInput].see(slices);
    if (stopwatch.seconds() < kMostSecondsOnFlows) continue;
    flows_reach = slices.back().time_ns;
    break;
  }
  for (size_t index = 0; index < lookouts_.size(); ++index)
    lookouts_[index].gather(index == kFlowInput ? flows_reach : unix_ns, now, waves, suggestions);
}

std::vector<std::pair<std::string_view, uint64_t>> Inputs::losses() {
  PerceptionCounters sum;
  for (Lookout& lookout : lookouts_) sum.add_losses(lookout.counters());
  const std::lock_guard lock(spreader_mutex_);
  return {{"flows", sum.flow_evictions},
          {"meters", sum.meter_evictions},
          {"episodes", sum.alarms_refused},
          {"flow_records", spreader_.counters().refused}};
}

// A line is an input, a meter's key, its packets in 1,000 seconds, and the seconds it has learned.
std::string Inputs::save() {
  std::string text(kBaselinesHeading);
  for (size_t index = 0; index < lookouts_.size(); ++index) {
    for (const Baseline& baseline : lookouts_[index].baselines()) {
      text += fmt::format("{} {} {:.0f} {:.0f}\n", index, baseline.key,
                          1e3 * baseline.packets_per_second, baseline.learned_seconds);
    }
  }
  return text;
}

Status Inputs::restore(std::string_view saved) {
  if (saved.empty()) return {};
  if (!saved.starts_with(kBaselinesHeading))
    return invalid("the saved baselines are not of a version that this Ganglion knows");
  saved.remove_prefix(kBaselinesHeading.size());
  std::array<std::vector<Baseline>, kInputCount> baselines;
  for (size_t line = 2; !saved.empty(); ++line) {
    size_t input = 0;
    uint64_t key = 0;
    uint64_t rate = 0;
    uint32_t seconds = 0;
    if (!take_number(saved, input, ' ') || !take_number(saved, key, ' ') ||
        !take_number(saved, rate, ' ') || !take_number(saved, seconds, '\n') ||
        input >= kInputCount || key == 0) {
      return invalid("line {} of the saved baselines is damaged", line);
    }
    baselines[input].push_back({key, static_cast<float>(rate) / 1000, static_cast<float>(seconds)});
  }
  for (size_t index = 0; index < lookouts_.size(); ++index)
    lookouts_[index].restore(baselines[index]);
  return {};
}

}  // namespace ganglion::agent::defend
