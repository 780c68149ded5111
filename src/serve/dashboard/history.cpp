#include "serve/dashboard/history.h"

#include <algorithm>

#include "base/json_text.h"

namespace ganglion::serve::dashboard {

void History::record(const Reading& reading) {
  const std::lock_guard lock(mutex_);
  for (Span& span : spans_) {
    // The last reading moves on until its step is whole.
    const bool is_last_whole = count_ == 0 || (count_ - 1) % span.step == 0;
    if (!is_last_whole) span.readings.pop_back();
    span.readings.push_back(reading);
    if (span.readings.size() > span.slots + 1) span.readings.pop_front();
  }
  ++count_;
}

Result<std::string> History::json(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto span = std::ranges::find(spans_, name, &Span::name);
  if (span == spans_.end()) {
    return failure(Code::kNotFound, "the span is 5m, 1h or 24h, not '{}'", name.substr(0, 80));
  }
  const std::deque<Reading>& readings = span->readings;
  std::vector<std::string> starts;
  for (size_t at = 0; at + 1 < readings.size(); ++at) {
    starts.push_back(fmt::format("{:.3f}", readings[at].unix_seconds));
  }
  const auto rates = [&](double Reading::*total) {
    std::vector<std::string> values;
    for (size_t at = 0; at + 1 < readings.size(); ++at) {
      const Reading &from = readings[at], &to = readings[at + 1];
      const double seconds = std::max(to.steady_seconds - from.steady_seconds, 1e-3);
      values.push_back(fmt::format("{:.5g}", std::max(to.*total - from.*total, 0.0) / seconds));
    }
    return json_list(values);
  };
  return JsonObject()
      .add("now", readings.empty() ? 0 : readings.back().unix_seconds)
      .add("step_seconds", span->step)
      .add("slots", span->slots)
      .raw("unix", json_list(starts))
      .raw("packets", rates(&Reading::packets))
      .raw("bits", rates(&Reading::bits))
      .raw("exports", rates(&Reading::exports))
      .raw("dropped", rates(&Reading::dropped))
      .raw("lost", rates(&Reading::lost))
      .str();
}

}  // namespace ganglion::serve::dashboard
