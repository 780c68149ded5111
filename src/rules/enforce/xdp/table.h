#pragma once

#include "rules/enforce/back_end.h"
#include "rules/enforce/xdp/layout.h"

namespace ganglion::rules {

// Puts the rule last in the table and into its index. There must be room for it.
void append_rule(XdpTable& table, const Rule& rule, uint16_t slot, uint64_t expires_ns);

// The table must be new. The prefixes themselves go into a map of their own.
void note_allowlist(XdpTable& table, const Allowlist& allowlist);

// The rule that the program sees in this entry.
Rule rule_in(const XdpRule& entry);

}  // namespace ganglion::rules
