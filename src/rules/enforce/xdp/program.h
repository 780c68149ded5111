#pragma once

#include "base/descriptor.h"
#include "nic/bytes.h"
#include "rules/enforce/back_end.h"

struct XdpTable;

namespace ganglion::rules {

// Our XDP program in the kernel, with its maps.
class XdpProgram {
 public:
  // A new one with no rules, on no interface.
  static Result<XdpProgram> load();
  // Code::kMismatch if the program is someone else's, and kUnsupported if an earlier version's.
  static Result<XdpProgram> adopt(Descriptor program);

  int descriptor() const { return program_.get(); }
  Result<Holdings> read() const;
  Status apply(const Change& change) const;

 private:
  XdpProgram() = default;

  Result<std::unique_ptr<XdpTable>> read_table() const;
  Status publish(const XdpTable& table) const;
  Status reset_slot(uint32_t slot) const;
  Allowlist read_allowlist() const;

  Descriptor program_;
  Descriptor current_;
  Descriptor counters_;
  Descriptor meters_;
  Descriptor allowed_;
  size_t cpus_ = 0;
};

// Whether this process may load a program, and open it again by its id, which needs CAP_SYS_ADMIN.
bool may_load_xdp();

// These two work with anyone's program.

struct XdpAttachment {
  Descriptor program;
  uint32_t mode = 0;  // XDP_FLAGS_DRV_MODE or XDP_FLAGS_SKB_MODE.
};
// Code::kNotFound if the interface has none.
Result<XdpAttachment> attached_xdp_program(const nic::Interface& interface);

struct XdpTrial {
  uint32_t verdict = 0;
  uint32_t nanoseconds = 0;  // The mean of the repeats.
};
// Runs it on a frame under BPF_PROG_TEST_RUN.
Result<XdpTrial> try_xdp_program(int program, nic::Bytes frame, uint32_t repeats);

}  // namespace ganglion::rules
