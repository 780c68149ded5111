#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace prometheus {
class Counter;
class Gauge;
class Histogram;
}  // namespace prometheus

namespace ganglion {

// Handles to the process's Prometheus metrics: constructing one anywhere adds it to /metrics, and
// the same name and labels give the same series. Construction takes a lock, so keep the handle; the
// rest is thread-safe and cheap. A series lives for ever, so never label with what a client chose.
using Labels = std::map<std::string, std::string>;

class Counter {
 public:
  Counter(const std::string& name, const std::string& help, const Labels& labels = {});
  void add(double amount = 1) const;
  // For a total that is counted elsewhere.
  void raise_to(double total) const { add(total - value()); }
  double value() const;

 private:
  prometheus::Counter* series_;
};

class Gauge {
 public:
  Gauge(const std::string& name, const std::string& help, const Labels& labels = {});
  void set(double value) const;

 private:
  prometheus::Gauge* series_;
};

// Of seconds, in buckets from 100 microseconds to 250 seconds.
class Histogram {
 public:
  Histogram(const std::string& name, const std::string& help, const Labels& labels = {});
  void observe(double seconds) const;

 private:
  prometheus::Histogram* series_;
};

// While it lives, `refresh` runs before each scrape on the scraping thread. It suits figures that a
// hot path keeps for itself.
class ScrapeHook {
 public:
  explicit ScrapeHook(std::function<void()> refresh);
  ~ScrapeHook();
  ScrapeHook(const ScrapeHook&) = delete;
  ScrapeHook& operator=(const ScrapeHook&) = delete;

 private:
  std::function<void()> refresh_;
};

// Every metric, and the process's CPU time and memory, in Prometheus's text format.
std::string metrics_text();

}  // namespace ganglion
