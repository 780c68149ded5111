#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "nic/telemetry/record.h"

namespace ganglion::nic {

struct ExportTemplate {
  static constexpr uint16_t kFirstId = 256;
  static constexpr uint16_t kVariableLength = 65535;
  static constexpr size_t kMaxFields = 512;

  struct Field {
    uint32_t enterprise = 0;
    uint16_t id = 0;
    uint16_t length = 0;  // Never 0.
    bool is_scope = false;

    bool operator==(const Field&) const = default;
  };

  bool is_options = false;
  std::vector<Field> fields;  // Never empty.

  bool operator==(const ExportTemplate&) const = default;
};

struct TemplateKey {
  ExportProtocol protocol = ExportProtocol::kIpfix;
  uint32_t domain = 0;
  uint16_t id = 0;
  uint16_t port = 0;

  auto operator<=>(const TemplateKey&) const = default;
};

// What an announced sampling rate applies to.
struct RateKey {
  enum class Scope : uint8_t { kSampler, kTemplate, kInterface, kDomain, kExporter };

  Scope scope = Scope::kDomain;
  uint64_t id = 0;
  uint32_t domain = 0;

  auto operator<=>(const RateKey&) const = default;
};

// When an observation domain's uptime was zero, in Unix milliseconds.
struct BootTime {
  std::optional<int64_t> announced;
  std::optional<int64_t> inferred;
};

// What exporters have announced: templates, sampling rates and boot times. When a limit is
// reached, what was announced longest ago goes.
class ExporterTable {
 public:
  static constexpr size_t kMaxExporters = 1024;
  static constexpr size_t kMaxPerExporter = 1024;  // Templates; likewise rates and domains.
  static constexpr size_t kMaxFieldsInAll = size_t{1} << 20;

  void set_template(Address exporter, const TemplateKey& key, ExportTemplate layout);
  void forget_template(Address exporter, const TemplateKey& key);
  // The one from the same port, or else the latest from any: some exporters keep changing theirs.
  // Valid until the next call that is not const.
  const ExportTemplate* find_template(Address exporter, const TemplateKey& key) const;

  void set_rate(Address exporter, const RateKey& key, uint32_t rate);
  // A sampler that its own domain did not announce may have been announced in another.
  std::optional<uint32_t> find_rate(Address exporter, const RateKey& key) const;
  // The rate that all of the domain's samplers share, if they do.
  std::optional<uint32_t> common_sampler_rate(Address exporter, uint32_t domain) const;

  BootTime boot_time(Address exporter, uint32_t domain) const;
  void set_boot_time(Address exporter, uint32_t domain, const BootTime& time);

  // Templates and rates, as versioned text.
  std::string serialise() const;
  static Result<ExporterTable> parse(std::string_view text);
  // A file that does not exist gives an empty table.
  static Result<ExporterTable> load(const std::string& path);
  Status save(const std::string& path) const;

  // Rises whenever serialise() would give something new.
  uint64_t revision() const { return revision_; }
  uint64_t evictions() const { return evictions_; }

 private:
  template <typename Value>
  struct Dated {
    Value value;
    uint64_t tick = 0;
  };
  struct Exporter {
    std::map<TemplateKey, Dated<ExportTemplate>> templates;
    std::map<RateKey, Dated<uint32_t>> rates;
    std::map<uint32_t, Dated<BootTime>> boots;
    uint64_t tick = 0;
  };

  Exporter& touch(Address address);
  const Exporter& find(Address address) const;
  void evict_exporter();
  bool parse_line(const std::string& line);

  std::map<Address, Exporter> exporters_;
  size_t fields_ = 0;
  uint64_t tick_ = 0;
  uint64_t revision_ = 0;
  uint64_t evictions_ = 0;
};

}  // namespace ganglion::nic
