#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

namespace ganglion::study {

// By the names below, which the output files use. What was not measured is absent, never zero.
using Figures = std::map<std::string, double, std::less<>>;

namespace figure {

constexpr const char* kSeconds = "seconds";
constexpr const char* kRate = "tokens_per_second";
constexpr const char* kTokens = "tokens";
constexpr const char* kPromptTokens = "prompt_tokens";
constexpr const char* kPrefill = "prefill_seconds";
constexpr const char* kCpu = "local_cpu_seconds";
constexpr const char* kCpuPercent = "local_cpu_percent";
constexpr const char* kMemory = "local_memory_bytes";
constexpr const char* kEnergy = "local_joules";
constexpr const char* kGpuPercent = "local_gpu_percent";
constexpr const char* kGpuMemory = "local_gpu_memory_bytes";
constexpr const char* kGpuEnergy = "local_gpu_joules";
constexpr const char* kOtherCpu = "local_other_cpu_percent";
constexpr const char* kRemoteCpu = "remote_cpu_seconds";
constexpr const char* kRemoteCpuPercent = "remote_cpu_percent";
constexpr const char* kRemoteMemory = "remote_memory_bytes";
constexpr const char* kQuality = "quality";
constexpr const char* kChance = "quality_by_chance";
constexpr const char* kInvented = "invented_addresses";
constexpr const char* kRepeated = "repeated_share";

// Of the repetitions that have traffic.
constexpr const char* kTrafficSeconds = "seconds_with_traffic";
constexpr const char* kPacketRate = "packets_per_second";
constexpr const char* kLoss = "loss_percent";
constexpr const char* kDelay = "longest_delay_ms";
constexpr const char* kIdleLoss = "idle_loss_percent";
constexpr const char* kIdleDelay = "idle_longest_delay_ms";

inline constexpr std::array kAll{
    kSeconds,    kRate,      kTokens,           kPromptTokens, kPrefill,   kCpu,
    kCpuPercent, kMemory,    kEnergy,           kGpuPercent,   kGpuMemory, kGpuEnergy,
    kOtherCpu,   kRemoteCpu, kRemoteCpuPercent, kRemoteMemory, kQuality,   kChance,
    kInvented,   kRepeated,  kTrafficSeconds,   kPacketRate,   kLoss,      kDelay,
    kIdleLoss,   kIdleDelay};

}  // namespace figure

// Traffic takes CPU time, so loss is measured in repetitions of its own.
struct Round {
  bool has_traffic = false;
  size_t repetition = 0;

  auto operator<=>(const Round&) const = default;
};

// One request to one target.
struct Trial {
  std::string model;
  std::string target;
  Round round;
  size_t sitting = 0;     // Which run of the command made it.
  bool is_fresh = false;  // The server is known to have had no earlier answer to the scenario.
  std::string answer;
  Figures figures;

  std::optional<double> operator[](std::string_view name) const {
    const auto found = figures.find(name);
    return found == figures.end() ? std::nullopt : std::optional(found->second);
  }
  std::string json() const;
};

}  // namespace ganglion::study
