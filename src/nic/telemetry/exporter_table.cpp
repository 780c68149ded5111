#include "nic/telemetry/exporter_table.h"

#include <algorithm>

namespace ganglion::nic {
namespace {

template <typename Map>
auto oldest_in(Map& map) {
  return std::min_element(map.begin(), map.end(), [](const auto& a, const auto& b) {
    return a.second.tick < b.second.tick;
  });
}

// The templates with this id, from whichever port.
template <typename Map>
auto from_any_port(Map& templates, const TemplateKey& key) {
  return std::pair(templates.lower_bound({key.protocol, key.domain, key.id, 0}),
                   templates.upper_bound({key.protocol, key.domain, key.id, UINT16_MAX}));
}

}  // namespace

void ExporterTable::evict_exporter() {
  const auto oldest = oldest_in(exporters_);
  for (const auto& [key, layout] : oldest->second.templates) fields_ -= layout.value.fields.size();
  exporters_.erase(oldest);
  ++evictions_;
}

ExporterTable::Exporter& ExporterTable::touch(Address address) {
  Exporter& exporter = exporters_[address];
  exporter.tick = ++tick_;
  if (exporters_.size() > kMaxExporters) evict_exporter();
  return exporter;
}

const ExporterTable::Exporter& ExporterTable::find(Address address) const {
  static const Exporter kSilent;
  const auto found = exporters_.find(address);
  return found != exporters_.end() ? found->second : kSilent;
}

void ExporterTable::set_template(Address exporter, const TemplateKey& key, ExportTemplate layout) {
  static_assert(kMaxPerExporter * ExportTemplate::kMaxFields < kMaxFieldsInAll);
  constexpr ptrdiff_t kMaxPorts = 8;
  auto& templates = touch(exporter).templates;
  auto& entry = templates[key];
  revision_ += entry.value != layout ? 1 : 0;
  fields_ += layout.fields.size() - entry.value.fields.size();
  entry = {std::move(layout), tick_};

  const auto [first, last] = from_any_port(templates, key);
  auto spare = templates.end();
  if (std::distance(first, last) > kMaxPorts) {
    spare = std::min_element(
        first, last, [](const auto& a, const auto& b) { return a.second.tick < b.second.tick; });
  } else if (templates.size() > kMaxPerExporter) {
    spare = oldest_in(templates);
    ++evictions_;
  }
  if (spare != templates.end()) {
    fields_ -= spare->second.value.fields.size();
    templates.erase(spare);
  }
  while (fields_ > kMaxFieldsInAll) evict_exporter();
}

void ExporterTable::forget_template(Address exporter, const TemplateKey& key) {
  const auto found = exporters_.find(exporter);
  if (found == exporters_.end()) return;
  auto [entry, last] = from_any_port(found->second.templates, key);
  while (entry != last) {
    fields_ -= entry->second.value.fields.size();
    entry = found->second.templates.erase(entry);
    ++revision_;
  }
}

const ExportTemplate* ExporterTable::find_template(Address exporter, const TemplateKey& key) const {
  const Dated<ExportTemplate>* latest = nullptr;
  for (auto [entry, last] = from_any_port(find(exporter).templates, key); entry != last; ++entry) {
    if (entry->first.port == key.port) return &entry->second.value;
    if (latest == nullptr || entry->second.tick > latest->tick) latest = &entry->second;
  }
  return latest != nullptr ? &latest->value : nullptr;
}

void ExporterTable::set_rate(Address exporter, const RateKey& key, uint32_t rate) {
  auto& rates = touch(exporter).rates;
  revision_ += rates[key].value != rate ? 1 : 0;
  rates[key] = {rate, tick_};
  if (rates.size() <= kMaxPerExporter) return;
  rates.erase(oldest_in(rates));
  ++evictions_;
}

std::optional<uint32_t> ExporterTable::find_rate(Address exporter, const RateKey& key) const {
  const auto& rates = find(exporter).rates;
  auto found = rates.find(key);
  if (found == rates.end() && key.scope == RateKey::Scope::kSampler) {
    found = rates.lower_bound({key.scope, key.id, 0});
  }
  if (found == rates.end() || found->first.scope != key.scope || found->first.id != key.id) {
    return std::nullopt;
  }
  return found->second.value;
}

std::optional<uint32_t> ExporterTable::common_sampler_rate(Address exporter,
                                                           uint32_t domain) const {
  std::optional<uint32_t> common;
  for (const auto& [key, rate] : find(exporter).rates) {
    if (key.scope != RateKey::Scope::kSampler) break;
    if (key.domain != domain) continue;
    if (common && *common != rate.value) return std::nullopt;
    common = rate.value;
  }
  return common;
}

BootTime ExporterTable::boot_time(Address exporter, uint32_t domain) const {
  const auto& boots = find(exporter).boots;
  const auto found = boots.find(domain);
  return found != boots.end() ? found->second.value : BootTime();
}

void ExporterTable::set_boot_time(Address exporter, uint32_t domain, const BootTime& time) {
  auto& boots = touch(exporter).boots;
  boots[domain] = {time, tick_};
  if (boots.size() <= kMaxPerExporter) return;
  boots.erase(oldest_in(boots));
  ++evictions_;
}

}  // namespace ganglion::nic
