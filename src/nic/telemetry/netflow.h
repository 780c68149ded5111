#pragma once

#include "nic/telemetry/exporter_table.h"

namespace ganglion::nic {

// The size of the NetFlow v5, v9 or IPFIX message that `bytes` start with, if its parts fit
// together; else 0. It needs no templates.
size_t netflow_message_size(Bytes bytes, ExportProtocol protocol);

// Decodes `message.datagram` by `message.protocol`. Returns the header's time.
int64_t decode_netflow(Export& message, ExporterTable& table);

}  // namespace ganglion::nic
