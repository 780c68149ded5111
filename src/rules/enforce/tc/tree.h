#pragma once

#include "rules/enforce/back_end.h"

namespace ganglion::rules {

struct Qdisc {
  uint32_t handle = 0;  // 0 for one that the kernel put there by itself.
  uint32_t parent = 0;
  std::string kind;
  uint32_t limit = 0;          // Of a pfifo or bfifo.
  uint32_t default_class = 0;  // Of an htb, with the major number.
};

struct HtbClass {
  uint32_t handle = 0;
  uint32_t parent = 0;
  uint32_t leaf_qdisc = 0;
  bool is_leaf = false;
  std::string parameters;  // Its rates, bursts and priority, as tc takes them.
  uint64_t bytes = 0;
  uint64_t drops = 0;
};

// An interface's qdiscs and htb classes, at one moment.
struct QueueTree {
  static Result<QueueTree> read(int interface_index);

  // These are null if there is none.
  const Qdisc* qdisc_under(uint32_t parent) const;
  const Qdisc* find_qdisc(uint32_t handle) const;
  const HtbClass* find_class(uint32_t handle) const;

  std::vector<Qdisc> qdiscs;
  std::vector<HtbClass> classes;
};

// "1:10", or "1:" for a qdisc.
std::string tc_handle(uint32_t handle);

// Runs lines of `tc -batch`. It stops at the first that fails.
Status run_tc(const std::string& lines);
// For deleting what may be gone already.
void try_tc(const std::string& lines);

}  // namespace ganglion::rules
