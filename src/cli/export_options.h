#pragma once

#include "cli/command.h"
#include "nic/telemetry/decoder.h"

namespace ganglion::cli {

// The options of every command that reads sFlow, NetFlow or IPFIX.
struct ExportOptions {
  std::vector<std::string> exporters;
  std::vector<std::string> sampling_rates;
  std::string templates;

  void declare(std::vector<Option>& options, const std::string& templates_help);
  Result<nic::DecoderOptions> decoder() const;
};

// An error names `flag`.
Result<std::vector<nic::Prefix>> parse_prefixes(const std::vector<std::string>& texts,
                                                std::string_view flag);

}  // namespace ganglion::cli
