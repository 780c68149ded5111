#include "cli/watch/watcher.h"

#include "agent/reason/explain.h"
#include "agent/reason/heuristic.h"
#include "base/text.h"

namespace ganglion::cli {

void Watcher::see(std::span<const nic::Frame> frames) {
  const std::lock_guard lock(mutex_);
  perception_.observe(frames);
}

std::vector<agent::Congestion> Watcher::read_queues() {
  std::vector<nic::QueueReading> readings;
  for (const nic::Port* port : ports_) {
    const auto own = port->read_queues();
    if (!own.ok()) return {};  // A change to the qdiscs interrupts a reading. The next will do.
    readings.insert(readings.end(), own->begin(), own->end());
  }
  return queues_.observe(nic::unix_time_ns(), readings);
}

std::vector<std::string> Watcher::news() {
  std::vector<std::string> lines;
  for (const agent::Congestion& congestion : read_queues()) {
    lines.push_back(fmt::format("{} Congestion: {}", utc_time(congestion.start_unix_ns),
                                agent::describe_congestion(congestion)));
  }
  if (!ports_.front()->is_live()) return lines;
  std::unique_lock lock(mutex_);
  const std::optional<agent::Incident> incident = perception_.look(nic::unix_time_ns());
  lock.unlock();
  if (incident) {
    const agent::Evidence& evidence = incident->evidence;
    const agent::Diagnosis diagnosis = agent::diagnose_by_rule(evidence);
    lines.push_back(fmt::format("{} {} {} {}: {}", utc_time(evidence.start_unix_ns),
                                words(diagnosis).title,
                                diagnosis == agent::Diagnosis::kBenignSurge ? "to" : "against",
                                evidence.target.to_string(), describe_evidence(evidence).front()));
  }
  return lines;
}

Result<Report> Watcher::finish() {
  read_queues();
  std::vector<agent::Incident> incidents = perception_.finish();
  for (agent::Incident& incident : incidents) queues_.add_to(incident.evidence);
  Report report{.counters = perception_.counters()};
  GANGLION_ASSIGN(report.findings, agent::analyse(incidents, {}, nullptr));
  report.congestion = queues_.all();
  report.ports = ports_;
  if (report.counters.alarms_refused + report.counters.incidents_dropped + queues_.left_out() > 0) {
    report.warnings.emplace_back("more happened than the tables hold, so some of it is missing");
  }
  for (const nic::Port* port : ports_) {
    for (const std::string& warning : port->warnings())
      report.warnings.push_back(printable(warning));
  }
  return report;
}

}  // namespace ganglion::cli
