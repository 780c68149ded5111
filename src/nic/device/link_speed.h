#pragma once

#include <string>

namespace ganglion::nic {

// What the driver has negotiated, in bits a second. 0 if it does not say.
double link_speed(const std::string& interface);

}  // namespace ganglion::nic
