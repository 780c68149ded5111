#include "agent/synthetic/benign.h"

#include <vector>

namespace ganglion::agent {
namespace {

using nic::Packet;

Exchange page(TrafficWriter& out, const std::string& path, uint32_t max_size) {
  return {"GET /" + path + " HTTP/1.1\r\n", out.random().between(200, 700),
          out.random().between(300, max_size)};
}

void write_lookup(TrafficWriter& out, double time, nic::Address resolver) {
  const std::string query = dns_query(out.noise(8) + ".example.com", 1);
  Packet answer = out.inbound(nic::protocol::kUdp, out.ephemeral_port(), query.size());
  answer.source = resolver;
  answer.source_port = 53;
  out.send(time, TrafficWriter::reversed(answer), query);
  answer.payload_length = static_cast<uint16_t>(out.random().between(60, 400));
  out.send(time + 0.02, answer);
}

void write_download(TrafficWriter& out, double time) {
  Packet syn = out.client_syn(443);
  std::swap(syn.source, syn.destination);
  const Exchange file{"", 500, out.random().between(5'000, 100'000)};
  out.connection(time, syn, {&file, 1}, 0);
}

void write_player(TrafficWriter& out, double start, double end) {
  Packet p = out.inbound(nic::protocol::kUdp, kGamePort);
  for (int tick = 0; start + tick * 0.1 < end; ++tick) {
    p.payload_length = static_cast<uint16_t>(out.random().between(40, 400));
    out.send(start + tick * 0.1, p, out.noise(16));
    out.send(start + tick * 0.1 + 0.002, TrafficWriter::reversed(p), out.noise(16));
  }
}

}  // namespace

void write_background(TrafficWriter& out, double seconds) {
  Random& random = out.random();
  const auto repeat = [&](double per_second, auto write) {
    for (int count = 0; count < per_second * seconds; ++count) write(random.unit() * seconds);
  };
  repeat(random.log_uniform(3, 15), [&](double time) {
    const std::array pages{page(out, out.noise(6), 9000), page(out, out.noise(6), 3000)};
    out.connection(time, out.client_syn(random.pick<uint16_t>({80, 443})), pages, 0.05);
  });
  const nic::Address resolver = out.stranger();
  repeat(3, [&](double time) { write_lookup(out, time, resolver); });
  repeat(0.5, [&](double time) { write_download(out, time); });
  repeat(0.5, [&](double time) { out.send(time, out.inbound(nic::protocol::kIcmp, 0, 56)); });
  if (random.chance(0.6)) repeat(0.6, [&](double time) { write_player(out, time, seconds); });
}

void write_web_surge(TrafficWriter& out, double start) {
  Random& random = out.random();
  // A proxy that appears from nowhere could not be told from an attack, so it is there all along.
  const bool is_proxy = start == 0 && random.chance(0.6);
  const bool one_page = !is_proxy && random.chance(0.6);
  const uint32_t clients = is_proxy ? random.between(1, 12) : random.between(500, 900);
  for (uint32_t client = 0; client < clients; ++client) {
    std::vector<Exchange> pages(is_proxy ? 1200 / clients : random.between(1, 3));
    for (Exchange& exchange : pages) exchange = page(out, one_page ? "news" : out.noise(6), 1400);
    out.connection(start + random.unit() * (is_proxy ? 0.1 : 2), out.client_syn(80), pages,
                   is_proxy ? 2.0 / static_cast<double>(pages.size()) : 0.05);
  }
}

}  // namespace ganglion::agent
