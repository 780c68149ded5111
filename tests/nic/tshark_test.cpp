// Every record of the public flow exports, against what tshark makes of the same bytes.

#include <filesystem>
#include <map>
#include <sstream>

#include "base/file.h"
#include "nic/packet/parser.h"
#include "nic/telemetry/decoder.h"
#include "packets/exports.h"
#include "packets/packets.h"
#include "support/captures.h"
#include "support/helpers.h"

namespace ganglion::nic {
namespace {

using namespace test;

// One line of PDML.
struct Item {
  std::string name;
  std::string show;
  size_t position = 0;
  size_t size = 0;
  size_t depth = 0;
  bool is_reverse = false;
  std::string unmasked;  // In hexadecimal, where the item is some bits of a field.
};
using Items = std::vector<Item>;

struct Dissection {
  std::vector<Items> records;
  size_t sets_without_template = 0;
  bool gave_up = false;
};

std::string attribute(const std::string& line, const std::string& key) {
  const size_t found = line.find(' ' + key + "=\"");
  if (found == std::string::npos) return {};
  const size_t start = found + key.size() + 3;
  return line.substr(start, line.find('"', start) - start);
}

bool starts_record(const Item& item) {
  return item.name.empty() &&
         (item.show.starts_with("pdu ") || item.show.find("sample, seq") != std::string::npos ||
          (item.show.starts_with("Flow ") && std::isdigit(item.show[5]) != 0));
}

std::vector<Dissection> dissect(const std::string& path) {
  std::istringstream pdml(
      output_of("tshark -n -o cflow.max_template_fields:0 -T pdml -r " + path + " 2>/dev/null"));
  std::vector<Dissection> packets;
  size_t record_depth = SIZE_MAX;
  for (std::string line; std::getline(pdml, line);) {
    if (line == "<packet>") packets.emplace_back();
    if (attribute(line, "pos").empty()) continue;
    const Item item{attribute(line, "name"),
                    attribute(line, "show"),
                    std::stoul(attribute(line, "pos")),
                    std::stoul(attribute(line, "size")),
                    line.find('<'),
                    line.find("(Reverse Type") != std::string::npos,
                    attribute(line, "unmaskedvalue")};
    Dissection& packet = packets.back();
    packet.gave_up |= item.name == "_ws.malformed";
    packet.sets_without_template += item.name == "cflow.no_template_found" ? 1 : 0;
    if (item.depth <= record_depth) record_depth = SIZE_MAX;
    if (starts_record(item)) {
      record_depth = item.depth;
      packet.records.emplace_back();
    } else if (item.depth > record_depth) {
      packet.records.back().push_back(item);
    }
  }
  return packets;
}

// A hexadecimal number in decimal; anything else as it is.
std::string plain(const std::string& show) {
  return show.starts_with("0x") ? std::to_string(std::stoull(show, nullptr, 16)) : show;
}

std::optional<std::string> shown(const Items& items,
                                 std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const Item& item : items) {
      if (item.name == name && !item.is_reverse && item.show != "::" && item.show != "0.0.0.0")
        return plain(item.show);
    }
  }
  return std::nullopt;
}

class AgainstTshark : public RealCaptures {
 protected:
  // Files of one device become datagrams of one exporter, templates first.
  FrameStore all_exports() {
    std::map<std::string, std::map<std::pair<bool, std::string>, std::string>> devices;
    FrameStore store;
    for (const auto& entry : std::filesystem::directory_iterator(path_of("flow-export"))) {
      const std::string name = entry.path().filename();
      const size_t end = std::min({name.find("_tpl"), name.find("_opttpl"), name.find("_data")});
      devices[name.substr(0, end)][{name.find("tpl") == std::string::npos, name}] = entry.path();
    }
    Address exporter = kExporter;
    for (const auto& [device, files] : devices) {
      exporter = exporter.plus(1);
      for (const auto& [order, path] : files) {
        const auto time = static_cast<int64_t>(store.size() + 1) * kSecond;
        names_.push_back(order.second);
        if (path.ends_with(".dat")) {
          const std::string bytes = must(read_file(path, 65535));
          add_export(store, {bytes.begin(), bytes.end()}, time, exporter);
        } else {
          const FrameStore capture = load_capture(path);
          EXPECT_EQ(capture.size(), 1);
          Frame frame = capture.frames().front();
          frame.time_ns = time;
          store.add(frame);
        }
      }
    }
    return store;
  }

  // tshark shows these in other units or in parts; their place and size are still compared.
  static bool is_comparable(const ExportField& field, const Item& item) {
    if (field.type == FieldType::kUnsigned) {
      return plain(item.show).find_first_not_of("0123456789") == std::string::npos &&
             !item.show.empty();
    }
    return field.type != FieldType::kBytes;
  }

  void compare_fields(const ExportRecord& record, const Items& items, const Frame& frame,
                      bool gave_up) {
    std::vector<bool> covered(frame.bytes.size() + 1);
    for (const ExportField& field : record.fields) {
      if (field.value.empty()) continue;
      const auto position = static_cast<size_t>(field.value.data() - frame.bytes.data());
      std::fill_n(covered.begin() + static_cast<ptrdiff_t>(position), field.value.size(), true);
      if (gave_up && position >= items.back().position) continue;
      // tshark puts an end that comes before its start in the wrong place.
      if (const auto end = shown(items, {"cflow.timeend"});
          end && field.name == "flowEndSysUpTime") {
        EXPECT_EQ(field.number, std::llround(std::stod(*end) * 1000));
        continue;
      }
      // It does not split this word, but its other half is compared.
      if (field.name == "input_format" && shown(items, {"sflow.flow_sample.input_interface"}))
        continue;
      bool is_placed = false;
      std::vector<std::string> values;
      for (const Item& item : items) {
        if (item.position != position || item.size == 0) continue;
        is_placed = true;
        if (!item.unmasked.empty() && item.size == field.value.size())
          values.push_back(plain("0x" + item.unmasked));
        if (item.size == field.value.size() && is_comparable(field, item))
          values.push_back(plain(item.show));
      }
      EXPECT_TRUE(is_placed || gave_up) << field.label();
      ++fields_;
      if (values.empty()) continue;
      ++values_;
      EXPECT_NE(std::find(values.begin(), values.end(), field.text()), values.end())
          << field.label() << " is " << field.text() << ", and tshark has " << values.front();
    }
    for (const Item& item : items) {
      const bool is_value = item.name.starts_with("cflow.") && item.size > 0 &&
                            item.name != "cflow.padding" && item.name != "cflow.timeend" &&
                            !item.name.starts_with("cflow.string_len");
      EXPECT_TRUE(!is_value || covered[item.position] || covered[item.position + item.size - 1])
          << item.name << " is missing";
    }
  }

  // By tshark's names, so that a field in the right place but taken for another one shows.
  void compare_flow(const ExportRecord& record, const Items& items) {
    const auto packets = shown(items, {"cflow.packets", "cflow.permanent_packets"});
    const auto destination = shown(items, {"cflow.dstaddr", "cflow.dstaddrv6"});
    if (!destination || packets.value_or("0") == "0" || !shown(items, {"cflow.protocol"})) return;
    ASSERT_FALSE(record.flows.empty()) << record.unusable;
    const FlowRecord& flow = record.flows.front();
    const Packet& p = flow.packet;
    ++flows_;
    EXPECT_EQ(p.destination.to_string(), *destination);
    EXPECT_EQ(p.source.to_string(), shown(items, {"cflow.srcaddr", "cflow.srcaddrv6"})
                                        .value_or(p.source.is_v4() ? "0.0.0.0" : "::"));
    EXPECT_EQ(std::to_string(flow.packets), *packets);
    EXPECT_EQ(std::to_string(flow.bytes), shown(items, {"cflow.octets", "cflow.permanent_octets"}));
    EXPECT_EQ(std::to_string(p.protocol), shown(items, {"cflow.protocol"}));
    if (p.is_tcp() || p.is_udp()) {
      EXPECT_EQ(std::to_string(p.source_port), shown(items, {"cflow.srcport"}).value_or("0"));
      EXPECT_EQ(std::to_string(p.destination_port), shown(items, {"cflow.dstport"}).value_or("0"));
    }
    if (p.is_tcp()) {
      EXPECT_EQ(p.tcp_flags, std::stoi(shown(items, {"cflow.tcpflags"}).value_or("0")) & 0xff);
    }
    if (const auto seconds = shown(items, {"cflow.timedelta"})) {
      // Whole seconds are taken to last until their end.
      const double longer =
          static_cast<double>(flow.end_ns - flow.start_ns) / kSecond - std::stod(*seconds);
      EXPECT_NEAR(longer, longer > 0.5 && seconds->ends_with(".000000000") ? 1 : 0, 1e-5);
    }
  }

  void compare_sample(const ExportRecord& record, const Items& items) {
    ASSERT_TRUE(record.sample.has_value());
    ++samples_;
    EXPECT_EQ(std::to_string(record.sample->weight),
              shown(items, {"sflow.flow_sample.sampling_rate"}));
    EXPECT_EQ(std::to_string(record.sample->wire_length),
              shown(items, {"sflow_245.header.frame_length"}));
    Packet p;
    Bytes payload;
    ASSERT_EQ(parse(*record.sample, p, payload), ParseOutcome::kParsed);
    if (p.framing.tunnel != Tunnel::kNone) return;
    EXPECT_EQ(p.destination.to_string(), shown(items, {"ip.dst", "ipv6.dst"}));
  }

  std::vector<std::string> names_;
  size_t fields_ = 0;
  size_t values_ = 0;
  size_t flows_ = 0;
  size_t samples_ = 0;
};

TEST_F(AgainstTshark, EveryRecordHasTheSameValues) {
  if (!has_program("tshark")) GTEST_SKIP() << "tshark is not installed";
  const TempDir dir;
  const FrameStore store = all_exports();
  const std::vector<Frame> frames = store.frames();
  const std::vector<Dissection> theirs = dissect(dir.write("exports.pcap", store.to_pcap()));
  ASSERT_EQ(theirs.size(), frames.size());

  ExportDecoder decoder;
  size_t records = 0;
  size_t only_ours = 0;
  for (size_t index = 0; index < frames.size(); ++index) {
    SCOPED_TRACE(names_[index]);
    Packet packet;
    Bytes payload;
    ASSERT_EQ(parse(frames[index], packet, payload), ParseOutcome::kParsed);
    const Export& ours = decoder.decode({payload, packet.source, packet.source_port, kSecond});
    const Dissection& expected = theirs[index];
    EXPECT_EQ(std::count_if(ours.problems.begin(), ours.problems.end(),
                            [](const auto& p) { return p.cause == ExportFault::kNoTemplate; }),
              expected.sets_without_template);
    ASSERT_GE(ours.records.size(), expected.records.size());
    EXPECT_TRUE(ours.records.size() == expected.records.size() || expected.gave_up);
    records += expected.records.size();
    only_ours += ours.records.size() - expected.records.size();
    for (size_t number = 0; number < expected.records.size(); ++number) {
      SCOPED_TRACE(number);
      const ExportRecord& record = ours.records[number];
      compare_fields(record, expected.records[number], frames[index], expected.gave_up);
      if (record.kind == RecordKind::kFlow) compare_flow(record, expected.records[number]);
      if (record.kind == RecordKind::kSample) compare_sample(record, expected.records[number]);
    }
  }
  EXPECT_GT(flows_, 0);
  EXPECT_GT(samples_, 0);
  EXPECT_GT(values_, fields_ / 2);
  fmt::print(
      "{} files; {} records, and {} that tshark gives up on; {} fields, {} by value; {} flows; {} "
      "samples\n",
      frames.size(), records, only_ours, fields_, values_, flows_, samples_);
}

}  // namespace
}  // namespace ganglion::nic
