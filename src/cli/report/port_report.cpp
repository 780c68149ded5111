#include "cli/report/port_report.h"

#include "base/text.h"
#include "cli/report/sections.h"

namespace ganglion::cli {

JsonObject as_json(const std::vector<nic::Statistic>& statistics) {
  JsonObject object;
  for (const auto& [name, value] : statistics) object.add(name, value);
  return object;
}

std::string as_json(const std::vector<nic::QueueReading>& queues) {
  std::vector<std::string> entries;
  entries.reserve(queues.size());
  for (const nic::QueueReading& queue : queues) {
    entries.push_back(JsonObject()
                          .add("name", queue.name)
                          .add("packets", queue.packets)
                          .add("bytes", queue.bytes)
                          .add("drops", queue.drops)
                          .add("backlog_packets", queue.backlog_packets)
                          .add("backlog_bytes", queue.backlog_bytes)
                          .str());
  }
  return json_list(entries);
}

std::string as_text(const nic::Port& port) {
  const nic::PortCounters counts = port.counters();
  const auto traffic = [](uint64_t packets, uint64_t bytes) {
    return fmt::format("{} packets, {} bytes", with_commas(packets), with_commas(bytes));
  };
  std::vector<std::string> losses;
  for (size_t index = 0; index < nic::kLossCount; ++index) {
    if (counts.losses[index] == 0) continue;
    losses.push_back(fmt::format("{} {}", with_commas(counts.losses[index]),
                                 name(static_cast<nic::Loss>(index))));
  }
  std::string out = fmt::format("{} ({})\n", printable(port.name()), port.method());
  add_section(out, "Received", {traffic(counts.received, counts.received_bytes)});
  if (counts.sent > 0) add_section(out, "Sent", {traffic(counts.sent, counts.sent_bytes)});
  add_section(out, "Lost", {losses.empty() ? "none" : joined(losses, ", ")});
  return out;
}

std::string as_json(const nic::Port& port) {
  const nic::PortCounters counts = port.counters();
  JsonObject losses;
  for (size_t index = 0; index < nic::kLossCount; ++index) {
    losses.add(name(static_cast<nic::Loss>(index)), counts.losses[index]);
  }
  const auto statistics = port.statistics();
  const auto queues = port.read_queues();
  return JsonObject()
      .add("name", port.name())
      .add("method", port.method())
      .add("received", counts.received)
      .add("received_bytes", counts.received_bytes)
      .add("sent", counts.sent)
      .add("sent_bytes", counts.sent_bytes)
      .add("lost", losses)
      .raw("statistics", statistics.ok() ? as_json(*statistics).str() : "null")
      .raw("queues", queues.ok() ? as_json(*queues) : "null")
      .str();
}

}  // namespace ganglion::cli
