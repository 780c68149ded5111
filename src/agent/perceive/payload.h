#pragma once

#include <optional>

#include "nic/bytes.h"

namespace ganglion::agent {

// Payloads are only ever reduced to hashes and sizes here, so no text from a packet can reach a
// prompt, a filter or a report.

uint32_t hash_bytes(nic::Bytes bytes);

struct DnsQuery {
  uint32_t name_hash = 0;
  uint32_t domain_hash = 0;  // Of the last two labels; 0 if the name was cut.
  bool carries_data = false;
};

// `stated_size` is the payload's size before any cut.
std::optional<DnsQuery> read_dns_query(nic::Bytes payload, size_t stated_size);

// A hash of the path, without its query, if the payload starts an HTTP/1 request.
std::optional<uint32_t> read_http_path(nic::Bytes payload);

}  // namespace ganglion::agent
