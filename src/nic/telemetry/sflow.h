#pragma once

#include "nic/telemetry/record.h"

namespace ganglion::nic {

// The size of the sFlow v5 message that `bytes` start with, if its samples fit in them; else 0.
size_t sflow_message_size(Bytes bytes);

// Decodes `message.datagram`. sFlow has no clock, so samples take the time of arrival.
void decode_sflow(Export& message);

}  // namespace ganglion::nic
