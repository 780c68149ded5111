#pragma once

#include "rules/enforce/back_end.h"

namespace ganglion::rules {

Result<std::unique_ptr<BackEnd>> nftables_back_end(const nic::Interface& interface);
Result<std::unique_ptr<BackEnd>> ovs_back_end(const nic::Interface& interface);
Result<std::unique_ptr<BackEnd>> xdp_back_end(const nic::Interface& interface);

}  // namespace ganglion::rules
