#include <cstdlib>

#include "nic/telemetry/cursor.h"
#include "nic/telemetry/decoder.h"
#include "nic/telemetry/spreader.h"

// The input is one datagram, and also a series of them with a length before each.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace ganglion::nic;
  ExportDecoder decoder({.follow_arrival_clock = size % 2 == 0});
  FlowSpreader spreader(16);
  const auto decode = [&](Bytes bytes) {
    if (export_message_size(bytes) > bytes.size()) std::abort();
    for (const ExportRecord& record : decoder.decode({bytes, {}, 0, kSecond}).records) {
      for (const ExportField& field : record.fields) {
        if ((field.label() + field.text()).find('\x1b') != std::string::npos) std::abort();
      }
      for (const FlowRecord& flow : record.flows) {
        if (flow.start_ns < 0 || flow.start_ns > flow.end_ns) std::abort();
        spreader.add(flow);
      }
    }
    spreader.take(INT64_MAX);
  };
  decode({data, size});
  for (Cursor in({data, size}); !in.rest().empty();) decode(in.take(in.u8()));
  if (!ExporterTable::parse(decoder.table().serialise()).ok()) std::abort();
  return 0;
}
