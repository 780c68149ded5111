#pragma once

#include "nic/telemetry/record.h"

namespace ganglion::nic {

// Under this number, a standard element describes the opposite direction (RFC 5103).
constexpr uint32_t kReverseEnterprise = 29305;

// The field for an IPFIX information element. NetFlow shares the numbers.
ExportField element_field(uint32_t enterprise, uint16_t id, Bytes value);

// NetFlow v9 numbers its scopes apart.
enum class Netflow9Scope : uint8_t { kSystem = 1, kInterface, kLineCard, kCache, kTemplate };
ExportField netflow9_scope_field(uint16_t id, Bytes value);

}  // namespace ganglion::nic
