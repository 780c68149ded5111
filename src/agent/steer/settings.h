#pragma once

#include <deque>

#include "base/config.h"

namespace ganglion::agent::steer {

// What the kernel cannot know about a link.
struct LinkSettings {
  std::string interface;
  std::string rate;  // Of a narrower point beyond the interface, such as a modem.
  Seconds buffer{0.1};
  Seconds delay{0};
  std::string via;
  std::vector<std::string> reaches;
};

struct SteeringSettings : ConfigSection {
  Seconds horizon{3};
  Seconds calm{10};
  std::deque<LinkSettings> links;

  std::vector<Setting> settings() override;
};

SteeringSettings& steering_settings(Config& config);

}  // namespace ganglion::agent::steer
