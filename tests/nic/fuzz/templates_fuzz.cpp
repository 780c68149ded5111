#include <cstdlib>

#include "nic/telemetry/exporter_table.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using ganglion::nic::ExporterTable;
  const auto table =
      ExporterTable::parse("ganglion-templates 1\n" + std::string(data, data + size) + "\nend\n");
  if (!table.ok()) return 0;
  const auto again = ExporterTable::parse(table->serialise());
  if (!again.ok() || again->serialise() != table->serialise()) std::abort();
  return 0;
}
