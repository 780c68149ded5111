#include "nic/telemetry/sflow.h"

#include <algorithm>

#include "nic/telemetry/cursor.h"
#include "nic/telemetry/flow_fields.h"

namespace ganglion::nic {
namespace {

enum SampleFormat : uint8_t { kFlowSample = 1, kCounterSample, kExpandedFlow, kExpandedCounters };
enum FlowFormat : uint8_t { kRawHeader = 1, kIpv4Data = 3, kIpv6Data = 4 };
enum AddressType : uint8_t { kNoAddress, kAddressV4, kAddressV6 };

// A structure's members in order. Each is a 32-bit number unless a letter follows its name:
// l 64 bits, m MAC, 4 IPv4, 6 IPv6, a address with its type, t text, b bytes, n list of numbers,
// p AS path.
struct Layout {
  uint32_t format;
  std::string_view members;
};

constexpr auto kFlowLayouts = std::to_array<Layout>({
    {kRawHeader, "header_protocol frame_length stripped header:b"},
    {2, "mac_length src_mac:m dst_mac:m ether_type"},
    {kIpv4Data, "ip_length protocol src_ip:4 dst_ip:4 src_port dst_port tcp_flags tos"},
    {kIpv6Data, "ip_length protocol src_ip:6 dst_ip:6 src_port dst_port tcp_flags priority"},
    {1001, "src_vlan src_priority dst_vlan dst_priority"},
    {1002, "next_hop:a src_mask_len dst_mask_len"},
    {1003, "bgp_next_hop:a as src_as src_peer_as dst_as_path:p communities:n local_pref"},
    {1004, "src_charset src_user:t dst_charset dst_user:t"},
    {1005, "url_direction url:t host:t"},
    {1006, "mpls_next_hop:a in_labels:n out_labels:n"},
    {1007, "nat_src_address:a nat_dst_address:a"},
    {1008, "tunnel_lsp_name:t tunnel_id tunnel_cos"},
    {1009, "vc_instance_name:t vll_vc_id vc_label_cos"},
    {1010, "ftn_description:t ftn_mask"},
    {1011, "fec_prefix_length"},
    {1012, "vlan_stack:n"},
    {1029, "egress_vni"},
    {1030, "ingress_vni"},
});

constexpr auto kCounterLayouts = std::to_array<Layout>({
    {1,
     "ifIndex ifType ifSpeed:l ifDirection ifStatus ifInOctets:l ifInUcastPkts ifInMulticastPkts "
     "ifInBroadcastPkts ifInDiscards ifInErrors ifInUnknownProtos ifOutOctets:l ifOutUcastPkts "
     "ifOutMulticastPkts ifOutBroadcastPkts ifOutDiscards ifOutErrors ifPromiscuousMode"},
    {2,
     "dot3StatsAlignmentErrors dot3StatsFCSErrors dot3StatsSingleCollisionFrames "
     "dot3StatsMultipleCollisionFrames dot3StatsSQETestErrors dot3StatsDeferredTransmissions "
     "dot3StatsLateCollisions dot3StatsExcessiveCollisions dot3StatsInternalMacTransmitErrors "
     "dot3StatsCarrierSenseErrors dot3StatsFrameTooLongs dot3StatsInternalMacReceiveErrors "
     "dot3StatsSymbolErrors"},
    {5, "vlan_id octets:l ucastPkts multicastPkts broadcastPkts discards"},
    {1001, "cpu_5s cpu_1m cpu_5m total_memory:l free_memory:l"},
});

Bytes take_address(Cursor& in) {
  const uint32_t type = in.u32();
  if (type > kAddressV6) return in.take(SIZE_MAX);
  return in.take(type == kNoAddress ? 0 : type == kAddressV4 ? 4 : 16);
}

// XDR pads to four bytes. Some agents leave that out at the end of a structure.
Bytes take_opaque(Cursor& in) {
  const Bytes bytes = in.take(in.u32());
  in.take(std::min((4 - bytes.size() % 4) % 4, in.rest().size()));
  return bytes;
}

void read_member(Cursor& in, std::string_view name, char kind, std::vector<ExportField>& fields) {
  const auto add = [&](FieldType type, Bytes value) {
    if (in.ok()) fields.push_back(make_field(name, type, value));
  };
  switch (kind) {
    case 'l':
      return add(FieldType::kUnsigned, in.take(8));
    case 'm':
      add(FieldType::kMac, in.take(6));
      in.take(2);
      return;
    case '4':
    case '6':
      return add(FieldType::kAddress, in.take(kind == '4' ? 4 : 16));
    case 'a':
      return add(FieldType::kAddress, take_address(in));
    case 't':
    case 'b':
      return add(kind == 't' ? FieldType::kText : FieldType::kBytes, take_opaque(in));
    case 'n':
    case 'p':
      for (uint32_t left = in.u32(); left > 0 && in.ok(); --left) {
        if (kind == 'p') in.u32();  // Whether the segment is a set or a sequence.
        read_member(in, name, kind == 'p' ? 'n' : 'u', fields);
      }
      return;
    default:
      return add(FieldType::kUnsigned, in.take(4));
  }
}

void read_members(Cursor& in, std::string_view members, std::vector<ExportField>& fields) {
  while (!members.empty()) {
    const std::string_view member = members.substr(0, members.find(' '));
    members.remove_prefix(std::min(member.size() + 1, members.size()));
    const size_t colon = member.find(':');
    read_member(in, member.substr(0, colon), colon < member.size() ? member.back() : 'u', fields);
  }
}

// Two numbers that the compact form of a sample packs into one word.
void read_pair(Cursor& in, bool expanded, std::string_view high, std::string_view low, int low_bits,
               std::vector<ExportField>& fields) {
  read_member(in, high, 'u', fields);
  if (expanded) return read_member(in, low, 'u', fields);
  if (!in.ok()) return;
  ExportField second = fields.back();
  fields.back().number >>= low_bits;
  second.name = low;
  second.number &= (1U << low_bits) - 1;
  fields.push_back(second);
}

class SampleDecoder {
 public:
  SampleDecoder(Export& message, uint32_t format)
      : message_(message),
        is_flow_(format == kFlowSample || format == kExpandedFlow),
        expanded_(format >= kExpandedFlow),
        record_{is_flow_ ? RecordKind::kSample : RecordKind::kCounters} {}

  void run(Cursor in) {
    auto& fields = record_.fields;
    read_members(in, "sequence_number", fields);
    read_pair(in, expanded_, "source_id_type", "source_id_index", 24, fields);
    if (is_flow_) {
      rate_ = Cursor(in).u32();
      read_members(in, "sampling_rate sample_pool drops", fields);
      read_pair(in, expanded_, "input_format", "input", 30, fields);
      read_pair(in, expanded_, "output_format", "output", 30, fields);
    }
    uint32_t left = in.u32();
    if (!in.ok())
      return message_.report(ExportFault::kMalformed, "a sample is shorter than its header");
    for (; left > 0; --left) {
      const uint32_t format = in.u32();
      const Bytes body = take_opaque(in);
      if (!in.ok()) {
        message_.report(ExportFault::kMalformed, "{} records run past the end of their sample",
                        left);
        break;
      }
      read_record(format, body);
    }
    if (record_.sample) record_.flows.clear();
    if (rate_ > kMaxSamplingRate) {
      record_ = {record_.kind, 0,  std::move(fields),
                 std::nullopt, {}, "an impossible sampling rate"};
    } else if (is_flow_ && !record_.sample && record_.flows.empty()) {
      record_.unusable = "no Ethernet or IP header";
    }
    message_.records.push_back(std::move(record_));
  }

 private:
  void read_record(uint32_t format, Bytes body) {
    const auto layouts = is_flow_ ? std::span<const Layout>(kFlowLayouts) : kCounterLayouts;
    const auto layout = std::find_if(layouts.begin(), layouts.end(),
                                     [&](const Layout& l) { return l.format == format; });
    auto& fields = record_.fields;
    if (layout == layouts.end()) {
      fields.push_back(
          {.value = body, .enterprise = format >> 12, .id = static_cast<uint16_t>(format & 0xfff)});
      return message_.report(ExportFault::kUnknownFormat, "{} record {}:{} is kept as bytes",
                             is_flow_ ? "flow" : "counter", format >> 12, format & 0xfff);
    }
    const size_t first = fields.size();
    Cursor in(body);
    read_members(in, layout->members, fields);
    if (!in.ok()) {
      return message_.report(ExportFault::kMalformed, "record {} does not fit its {} bytes", format,
                             body.size());
    }
    const auto members = std::span<const ExportField>(fields).subspan(first);
    if (is_flow_ && format == kRawHeader) take_header(members);
    if (is_flow_ && (format == kIpv4Data || format == kIpv6Data)) take_summary(members);
  }

  void take_header(std::span<const ExportField> members) {
    constexpr uint64_t kEthernet = 1;
    constexpr uint64_t kIpv4 = 11;
    constexpr uint64_t kIpv6 = 12;
    const uint64_t link = members[0].number;
    if (record_.sample || (link != kEthernet && link != kIpv4 && link != kIpv6)) return;
    record_.sample =
        Frame{members[3].value, message_.datagram.time_ns, static_cast<uint32_t>(members[1].number),
              link == kEthernet ? LinkType::kEthernet : LinkType::kRaw, std::max(rate_, 1U)};
  }

  void take_summary(std::span<const ExportField> members) {
    const int64_t time_ns = std::min(message_.datagram.time_ns, kLatestFlowNs);
    FlowRecord flow{.start_ns = time_ns,
                    .end_ns = time_ns,
                    .packets = 1,
                    .bytes = members[0].number,
                    .sampling_rate = std::max(rate_, 1U),
                    // Even at a rate of 1, one packet is not its whole flow.
                    .sampled = true};
    Packet& p = flow.packet;
    p.protocol = static_cast<uint8_t>(members[1].number);
    p.source = members[2].address();
    p.destination = members[3].address();
    p.source_port = static_cast<uint16_t>(members[4].number);
    p.destination_port = static_cast<uint16_t>(members[5].number);
    p.tcp_flags = static_cast<uint8_t>(members[6].number);
    p.lacks = lacks::kIcmpType;
    derive_packet(flow);
    record_.flows = {flow};
  }

  Export& message_;
  bool is_flow_;
  bool expanded_;
  ExportRecord record_;
  uint32_t rate_ = 1;
};

}  // namespace

size_t sflow_message_size(Bytes bytes) {
  Cursor in(after(bytes, 4));
  take_address(in);
  in.take(12);
  const uint32_t samples = in.u32();
  for (uint32_t index = 0; index < samples && in.ok(); ++index) {
    in.u32();
    take_opaque(in);
  }
  return in.ok() && samples > 0 ? bytes.size() - in.rest().size() : 0;
}

void decode_sflow(Export& message) {
  Cursor in(message.datagram.bytes);
  read_members(in, "version agent_address:a sub_agent_id sequence_number uptime samples",
               message.header);
  if (!in.ok()) {
    return message.report(ExportFault::kMalformed,
                          "the header is cut, or has an unknown type of address");
  }
  message.domain = static_cast<uint32_t>(message.header[2].number);
  const uint64_t count = message.header.back().number;
  for (uint64_t index = 0; index < count; ++index) {
    const uint32_t format = in.u32();
    const Bytes body = take_opaque(in);
    if (!in.ok()) {
      return message.report(ExportFault::kCutShort, "{} of {} samples are missing", count - index,
                            count);
    }
    if (format >= kFlowSample && format <= kExpandedCounters) {
      SampleDecoder(message, format).run(Cursor(body));
    } else {
      message.report(ExportFault::kUnknownFormat, "a sample has format {}:{}", format >> 12,
                     format & 0xfff);
    }
  }
  if (!is_zero_padding(in.rest())) {
    message.report(ExportFault::kTrailingBytes, "{} bytes follow the message", in.rest().size());
  }
}

}  // namespace ganglion::nic
