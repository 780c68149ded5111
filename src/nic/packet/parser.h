#pragma once

#include <string_view>

#include "nic/frame.h"
#include "nic/packet/packet.h"

namespace ganglion::nic {

enum class ParseOutcome : uint8_t { kParsed, kUnknownLinkType, kNotIp, kCutShort, kMalformed };
constexpr size_t kParseOutcomeCount = 5;
std::string_view name(ParseOutcome outcome);

constexpr int kMaxTunnelDepth = 4;

// Decodes down to the innermost IP or ARP header and its transport. A tunnel whose content cannot
// be decoded counts as an ordinary packet. `payload` is the captured part of what follows.
// The outputs mean nothing unless the outcome is kParsed. Never allocates.
ParseOutcome parse(const Frame& frame, Packet& packet, Bytes& payload);
// The same for the outermost IP header: no tunnel is opened.
ParseOutcome parse_outer(const Frame& frame, Packet& packet, Bytes& payload);

}  // namespace ganglion::nic
