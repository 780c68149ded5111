#include "nic/device/doctor.h"

#include <memory>

#include "base/json_text.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/command.h"
#include "llm/kernels/kernel_set.h"

namespace ganglion::cli::doctor_command {
namespace {

std::vector<nic::Check> check_inference() {
  constexpr uint64_t kEnoughMemory = uint64_t{1} << 30;
  const auto kernels = llm::default_kernels();
  const uint64_t memory = available_memory();
  const std::string free = with_si_prefix(static_cast<double>(memory), "B") + " is free";
  return {kernels.ok()
              ? nic::Check{"kernels", true, std::string((*kernels)->name)}
              : nic::Check{"kernels", false, kernels.status().message(), "unset GANGLION_KERNELS"},
          memory >= kEnoughMemory
              ? nic::Check{"memory", true, free}
              : nic::Check{"memory", false, free, "free 1 GiB for the default model"}};
}

Status doctor(bool json) {
  std::vector<std::string> entries;
  for (const auto& checks :
       {check_inference(), nic::check_ports(), nic::check_hardware(nic::Sysfs())}) {
    for (const nic::Check& check : checks) {
      if (json) {
        entries.push_back(JsonObject()
                              .add("name", check.name)
                              .add("ok", check.ok)
                              .add("finding", check.finding)
                              .add_if_any("remedy", check.remedy)
                              .str());
        continue;
      }
      fmt::print("{:<5}{:<12}{}\n", check.ok ? "ok" : "NO", check.name, printable(check.finding));
      if (!check.ok) fmt::print("{:17}to mend: {}\n", "", check.remedy);
    }
  }
  if (json) fmt::print("{}\n", JsonObject().raw("checks", json_list(entries)).str());
  return {};
}

const Registration kDoctor([] {
  const auto json = std::make_shared<bool>(false);
  return Command{"doctor",
                 "Say what this machine can do, and how to mend what it cannot",
                 {{"--json", "Print one JSON object", json.get()}},
                 [json] { return doctor(*json); }};
});

}  // namespace
}  // namespace ganglion::cli::doctor_command
