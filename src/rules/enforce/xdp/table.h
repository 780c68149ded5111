#pragma once

#include "rules/enforce/xdp/layout.h"
#include "rules/rule.h"

namespace ganglion::rules {

// Puts the rule last in the table and into its index. There must be room for it.
void append_rule(XdpTable& table, const Rule& rule, uint16_t slot, uint64_t expires_ns);

// The rule that the program sees in this entry.
Rule rule_in(const XdpRule& entry);

}  // namespace ganglion::rules
