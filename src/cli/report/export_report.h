#pragma once

#include <string>

#include "base/json_text.h"
#include "nic/telemetry/decoder.h"

namespace ganglion::cli {

// A line for each record and each problem; with `json`, each is an object.
std::string describe_export(const nic::Export& message, bool json);

// "12 export datagrams: 300 flow records, 1 options record, 4 templates; not decoded: ...".
std::string describe_counters(const nic::DecoderCounters& counters);
JsonObject counters_json(const nic::DecoderCounters& counters);

}  // namespace ganglion::cli
