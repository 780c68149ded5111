#include "packets/exports.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "base/random.h"
#include "nic/packet/builder.h"

namespace ganglion::test {

Octets big_endian(std::initializer_list<Sized> values) {
  Octets out;
  for (const auto& [size, value] : values) {
    for (int byte = size - 1; byte >= 0; --byte)
      out.push_back(static_cast<uint8_t>(value >> 8 * byte));
  }
  return out;
}

Octets concat(std::initializer_list<Octets> parts) {
  Octets out;
  for (const Octets& part : parts) out.insert(out.end(), part.begin(), part.end());
  return out;
}

Octets shorts(std::initializer_list<uint16_t> values) {
  Octets out;
  for (const uint16_t value : values) out = concat({out, big_endian({{2, value}})});
  return out;
}

Octets words(std::initializer_list<uint32_t> values) {
  Octets out;
  for (const uint32_t value : values) out = concat({out, big_endian({{4, value}})});
  return out;
}

Octets flow_set(uint16_t id, const Octets& body) {
  return concat({big_endian({{2, id}, {2, body.size() + 4}}), body});
}

Octets ipfix(const Octets& sets, uint32_t domain) {
  return concat(
      {big_endian({{2, 10}, {2, sets.size() + 16}}), words({kExportSeconds, 0, domain}), sets});
}

Octets netflow9(const Octets& sets, uint32_t uptime_ms, uint32_t seconds) {
  return concat({shorts({9, 1}), words({uptime_ms, seconds, 0, 1}), sets});
}

Octets sflow_part(uint32_t format, const Octets& body) {
  return concat({big_endian({{4, format}, {4, body.size()}}), body});
}

Octets sflow(const Octets& samples, uint32_t count) {
  return concat({words({5, 1, 0xc0000201, 0, 1, 1000, count}), samples});
}

Octets sflow_sample_of(const nic::Frame& frame, uint32_t rate, uint32_t sequence) {
  const auto size = static_cast<uint32_t>(std::min<size_t>(frame.bytes.size(), 128));
  Octets header(frame.bytes.begin(), frame.bytes.begin() + size);
  header.resize((size + 3) / 4 * 4);
  const Octets record = sflow_part(1, concat({words({1, frame.wire_length, 0, size}), header}));
  return sflow(sflow_part(1, concat({words({sequence, 7, rate, 0, 0, 7, 8, 1}), record})));
}

void add_export(nic::FrameStore& store, const Octets& payload, int64_t time_ns,
                nic::Address exporter, uint16_t port) {
  const nic::BuiltFrame frame =
      nic::build_frame({.source = exporter,
                        .destination = nic::Address::v4(0xc6336401),
                        .payload_length = static_cast<uint16_t>(payload.size()),
                        .source_port = 50000,
                        .destination_port = port,
                        .protocol = nic::protocol::kUdp,
                        .ttl = 64},
                       payload);
  store.add({frame.bytes, time_ns, frame.wire_length});
}

nic::FrameStore sampled(const nic::FrameStore& traffic, uint32_t rate, uint64_t seed) {
  Random random(seed);
  nic::FrameStore samples;
  for (nic::Frame frame : traffic.frames()) {
    frame.weight = rate;
    if (random.below(rate) == 0) samples.add(frame);
  }
  return samples;
}

std::string output_of(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "re");  // NOLINT(bugprone-command-processor)
  if (pipe == nullptr) throw std::runtime_error("cannot run " + command);
  std::string out;
  std::array<char, 1 << 16> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), pipe))
    out.append(block.data(), count);
  if (pclose(pipe) != 0) throw std::runtime_error(command + " failed: " + out);
  return out;
}

bool has_program(const std::string& name) {
  const bool found = !output_of("PATH=$PATH:/usr/sbin; command -v " + name + " || true").empty();
  if (!found && std::getenv("CI") != nullptr) throw std::runtime_error(name + " is not installed");
  return found;
}

}  // namespace ganglion::test
