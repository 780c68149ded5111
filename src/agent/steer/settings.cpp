#include "agent/steer/settings.h"

#include "agent/steer/quantity.h"
#include "nic/address.h"

namespace ganglion::agent::steer {
namespace {

const Config::Registration<SteeringSettings> kSteeringRegistration;

std::vector<Setting> link_settings(LinkSettings& link) {
  const auto check_reaches = [&link]() -> Status {
    for (const std::string& prefix : link.reaches)
      GANGLION_TRY(nic::Prefix::parse(prefix).status());
    return {};
  };
  const auto check_via = [&link] {
    return nic::Address::parse(link.via) ? Status() : invalid("'{}' is not an address", link.via);
  };
  return {{.key = "interface", .target = &link.interface},
          {.key = "rate",
           .target = &link.rate,
           .check = [&link] { return parse_bit_rate(link.rate).status(); }},
          {.key = "buffer", .target = &link.buffer, .min = 1e-4, .max = 10},
          {.key = "delay", .target = &link.delay, .max = 10},
          {.key = "via", .target = &link.via, .check = check_via},
          {.key = "reaches", .target = &link.reaches, .check = check_reaches}};
}

}  // namespace

std::vector<Setting> SteeringSettings::settings() {
  return {
      {"goals.horizon", "How far ahead load is forecast", &horizon, 0.5, 30},
      {"goals.calm", "How long a goal must be safe unaided before its rules go", &calm, 1, 86400},
      {"goals.links", "Links, each with an interface and any of rate, buffer, delay, via, reaches",
       ListOf{[this] { return link_settings(links.emplace_back()); }}}};
}

SteeringSettings& steering_settings(Config& config) { return config.get<SteeringSettings>(); }

}  // namespace ganglion::agent::steer
