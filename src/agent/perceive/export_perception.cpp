#include "agent/perceive/export_perception.h"

namespace ganglion::agent {
namespace {

bool is_same_event(const Evidence& a, const Evidence& b) {
  constexpr double kSlackSeconds = 5;
  const double b_after_a = seconds_between(a.start_unix_ns, b.start_unix_ns);
  return a.target == b.target && a.lead() == b.lead() && b_after_a <= a.seconds + kSlackSeconds &&
         -b_after_a <= b.seconds + kSlackSeconds;
}

}  // namespace

void merge_incidents(std::vector<Incident>& known, std::vector<Incident> more) {
  std::erase_if(more, [&](const Incident& incident) {
    return std::any_of(known.begin(), known.end(), [&](const Incident& other) {
      return is_same_event(incident.evidence, other.evidence);
    });
  });
  if (more.empty()) return;
  std::move(more.begin(), more.end(), std::back_inserter(known));
  std::stable_sort(known.begin(), known.end(), [](const Incident& a, const Incident& b) {
    return a.evidence.start_unix_ns < b.evidence.start_unix_ns;
  });
}

Perception& ExportPerception::started(std::unique_ptr<Perception>& perception) {
  if (!perception) perception = std::make_unique<Perception>(protected_);
  return *perception;
}

bool ExportPerception::take_slices(int64_t time_ns) {
  const auto slices = spreader_.take(time_ns);
  if (!slices.empty()) started(of_flows_).observe_flows(slices);
  return !slices.empty();
}

void ExportPerception::observe(const nic::Export& message) {
  for (const nic::ExportRecord& record : message.records) {
    if (record.sample) started(of_samples_).observe({&*record.sample, 1});
    for (const nic::FlowRecord& flow : record.flows) {
      while (spreader_.is_full()) take_slices(INT64_MAX);
      spreader_.add(flow);
    }
  }
}

void ExportPerception::advance(int64_t time_ns) {
  while (take_slices(time_ns)) {
  }
}

std::vector<Incident> ExportPerception::finish() {
  advance(INT64_MAX);
  std::vector<Incident> incidents;
  for (Perception* perception : {of_samples_.get(), of_flows_.get()}) {
    if (perception != nullptr) merge_incidents(incidents, perception->finish());
  }
  return incidents;
}

PerceptionCounters ExportPerception::counters() const {
  PerceptionCounters sum = of_samples_ ? of_samples_->counters() : PerceptionCounters();
  if (of_flows_) sum.add_losses(of_flows_->counters());
  return sum;
}

}  // namespace ganglion::agent
