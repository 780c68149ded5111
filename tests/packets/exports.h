#pragma once

#include <string>
#include <vector>

#include "nic/capture/frame_store.h"
#include "nic/packet/packet.h"

namespace ganglion::test {

using Octets = std::vector<uint8_t>;

struct Sized {
  int size;
  uint64_t value;
};

Octets big_endian(std::initializer_list<Sized> values);
Octets shorts(std::initializer_list<uint16_t> values);
Octets words(std::initializer_list<uint32_t> values);
Octets concat(std::initializer_list<Octets> parts);

constexpr uint32_t kExportSeconds = 1'700'000'000;
constexpr nic::Address kExporter = nic::Address::v4(0xc0000201);

// Messages as RFC 3954, RFC 7011 and the sFlow 5 specification lay them out.
Octets flow_set(uint16_t id, const Octets& body);
Octets ipfix(const Octets& sets, uint32_t domain = 1);
Octets netflow9(const Octets& sets, uint32_t uptime_ms = 100'000,
                uint32_t seconds = kExportSeconds);
// A structure behind its format and length.
Octets sflow_part(uint32_t format, const Octets& body);
Octets sflow(const Octets& samples, uint32_t count = 1);
// One sample of the frame's first 128 bytes.
Octets sflow_sample_of(const nic::Frame& frame, uint32_t rate, uint32_t sequence = 1);

// Adds a datagram from `exporter` to a collector's port.
void add_export(nic::FrameStore& store, const Octets& payload, int64_t time_ns,
                nic::Address exporter = kExporter, uint16_t port = 2055);

// Each frame with a chance of one in `rate`, and with that weight.
nic::FrameStore sampled(const nic::FrameStore& traffic, uint32_t rate, uint64_t seed);

// Whether a program is installed. Throws in CI if it is not.
bool has_program(const std::string& name);
// What a shell command prints. Throws if it fails.
std::string output_of(const std::string& command);

}  // namespace ganglion::test
