#include "nic/telemetry/export_finder.h"

#include "nic/telemetry/cursor.h"
#include "nic/telemetry/decoder.h"

namespace ganglion::nic {
namespace {

bool is_collector_port(uint16_t port) {
  return port == 2055 || port == 4739 || port == 6343 || port == 9995 || port == 9996;
}

}  // namespace

bool ExportFinder::carries_exports(const Packet& packet) const {
  return packet.is_udp() &&
         last_hash_.contains({packet.source, packet.destination, packet.destination_port});
}

std::optional<ExportFinder::Found> ExportFinder::find(const Packet& packet, Bytes payload,
                                                      int64_t time_ns) {
  if (!packet.is_udp() || !packet.has_transport) return std::nullopt;
  const bool is_cut = payload.size() < packet.payload_length || packet.fragment == Fragment::kFirst;
  Found found{{payload, packet.source, packet.source_port, time_ns, is_cut}};
  const size_t size = export_message_size(payload);
  found.is_whole = size > 0 && !is_cut && is_zero_padding(after(payload, size));
  if (!found.is_whole) {
    // Every version number starts with a zero byte, and a client's port may be any.
    const bool is_likely = !payload.empty() && payload[0] == 0 && packet.source_port != 53 &&
                           is_collector_port(packet.destination_port);
    return is_likely || carries_exports(packet) ? std::optional(found) : std::nullopt;
  }
  if (last_hash_.size() == kMaxSenders && !carries_exports(packet)) {
    ++unremembered_;
    return found;
  }
  const size_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(payload.data()), payload.size()});
  size_t& last = last_hash_[{packet.source, packet.destination, packet.destination_port}];
  found.is_repeat = std::exchange(last, hash) == hash;
  return found;
}

}  // namespace ganglion::nic
