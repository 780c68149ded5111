#include "base/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <ctime>
#include <mutex>

#include "base/memory.h"

namespace ganglion {
namespace {

struct Metrics {
  prometheus::Registry registry;
  std::mutex hooks_mutex;
  std::vector<const std::function<void()>*> hooks;
};

Metrics& the_metrics() {
  static Metrics metrics;
  return metrics;
}

prometheus::Histogram::BucketBoundaries second_buckets() {
  return {1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1,
          0.25, 0.5,    1,    2.5,  5,      10,   25,   50,    100,  250};
}

template <typename Builder>
auto& family(Builder builder, const std::string& name, const std::string& help) {
  return builder.Name(name).Help(help).Register(the_metrics().registry);
}

}  // namespace

Counter::Counter(const std::string& name, const std::string& help, const Labels& labels)
    : series_(&family(prometheus::BuildCounter(), name, help).Add(labels)) {}
void Counter::add(double amount) const { series_->Increment(amount); }
double Counter::value() const { return series_->Value(); }

Gauge::Gauge(const std::string& name, const std::string& help, const Labels& labels)
    : series_(&family(prometheus::BuildGauge(), name, help).Add(labels)) {}
void Gauge::set(double value) const { series_->Set(value); }

Histogram::Histogram(const std::string& name, const std::string& help, const Labels& labels)
    : series_(&family(prometheus::BuildHistogram(), name, help).Add(labels, second_buckets())) {}
void Histogram::observe(double seconds) const { series_->Observe(seconds); }

ScrapeHook::ScrapeHook(std::function<void()> refresh) : refresh_(std::move(refresh)) {
  const std::lock_guard lock(the_metrics().hooks_mutex);
  the_metrics().hooks.push_back(&refresh_);
}

ScrapeHook::~ScrapeHook() {
  const std::lock_guard lock(the_metrics().hooks_mutex);
  std::erase(the_metrics().hooks, &refresh_);
}

std::string metrics_text() {
  const std::lock_guard lock(the_metrics().hooks_mutex);
  for (const auto* refresh : the_metrics().hooks) (*refresh)();
  Counter("process_cpu_seconds_total", "User and system CPU time")
      .raise_to(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  Gauge("process_resident_memory_bytes", "Resident memory")
      .set(static_cast<double>(resident_bytes()));
  return prometheus::TextSerializer().Serialize(the_metrics().registry.Collect());
}

}  // namespace ganglion
