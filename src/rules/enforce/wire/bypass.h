#pragma once

#include <array>

#include "nic/port/port.h"
#include "rules/enforce/place.h"

namespace ganglion::rules {

// An nftables table that forwards between a wire's two interfaces, except while a set holds an
// element that times out in a second. The wire keeps renewing that.
class Bypass {
 public:
  // A failure says why these ports cannot have one.
  static Result<Bypass> arm(const nic::Port& first, const nic::Port& second);
  // Removes the one that a wire on this port left, if any.
  static Status remove(const Place& port);

  // Call it several times a second.
  Status hold_off() const;
  Status engage() const;

 private:
  explicit Bypass(std::string table) : table_(std::move(table)) {}

  std::string table_;
};

}  // namespace ganglion::rules
