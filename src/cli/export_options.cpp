#include "cli/export_options.h"

namespace ganglion::cli {

Result<std::vector<nic::Prefix>> parse_prefixes(const std::vector<std::string>& texts,
                                                std::string_view flag) {
  std::vector<nic::Prefix> prefixes;
  for (const std::string& text : texts) {
    const auto prefix = nic::Prefix::parse(text);
    GANGLION_TRY(prefix.status().within(flag));
    prefixes.push_back(*prefix);
  }
  return prefixes;
}

void ExportOptions::declare(std::vector<Option>& options, const std::string& templates_help) {
  options.push_back(
      {"--exporter", "Take exports only from this address or prefix; repeat for more", &exporters});
  options.push_back({"--sampling-rate",
                     "N or CIDR=N: one packet in N, whatever the exporter says; repeat for more",
                     &sampling_rates});
  options.push_back({"--templates", templates_help, &templates});
}

Result<nic::DecoderOptions> ExportOptions::decoder() const {
  nic::DecoderOptions options;
  GANGLION_ASSIGN(options.allowed, parse_prefixes(exporters, "--exporter"));
  for (const std::string& text : sampling_rates) {
    const auto rate = nic::RateOverride::parse(text);
    GANGLION_TRY(rate.status().within("--sampling-rate"));
    options.rates.push_back(*rate);
  }
  return options;
}

}  // namespace ganglion::cli
