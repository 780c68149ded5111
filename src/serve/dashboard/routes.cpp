#include "serve/dashboard/routes.h"

#include <numeric>

#include "agent/live/agent.h"
#include "serve/dashboard/history.h"
#include "serve/dashboard/page.h"

namespace ganglion::serve::dashboard {
namespace {

namespace live = agent::live;

// It reads only counters, so it never holds up the loop or a data plane.
class Recorder {
 public:
  explicit Recorder(const live::Agent* agent) {
    if (agent == nullptr) return;
    pulse_.emplace("history", Seconds(1.0 / kBeatsPerSecond), [this, agent] { beat(*agent); });
  }

  const History& history() const { return history_; }

 private:
  static constexpr size_t kBeatsPerSecond = 10;

  void beat(const live::Agent& agent) {
    dropped_.at(beats_ % dropped_.size()) = agent.dropped();
    if (beats_++ % kBeatsPerSecond == 0) history_.record(read(agent));
  }

  Reading read(const live::Agent& agent) const {
    Reading now{.steady_seconds = running_.seconds(),
                .unix_seconds = static_cast<double>(nic::unix_time_ns()) / nic::kSecond,
                .dropped = std::reduce(dropped_.begin(), dropped_.end()) / dropped_.size()};
    for (const nic::Port* port : agent.inputs().ports()) {
      const nic::PortCounters counters = port->counters();
      now.packets += static_cast<double>(counters.received);
      now.bits += 8 * static_cast<double>(counters.received_bytes);
      now.lost += static_cast<double>(counters.lost_receiving() + counters.lost_sending());
    }
    const auto [datagrams, lost] = agent.inputs().export_totals();
    now.exports = static_cast<double>(datagrams);
    now.lost += static_cast<double>(lost);
    return now;
  }

  History history_;
  Stopwatch running_;
  size_t beats_ = 0;
  // The loop counts drops twice a second, so a second may hold one of its steps or three. The mean
  // of the last half second rises evenly.
  std::array<double, kBeatsPerSecond / 2> dropped_{};
  std::optional<live::Pulse> pulse_;
};

Status send_fresh(Exchange& exchange, std::string_view type, std::string_view body) {
  exchange.add_header("Cache-Control", "no-store");
  exchange.add_header("X-Content-Type-Options", "nosniff");
  exchange.respond(200, type, body);
  return {};
}

Status send_page(const Call& call) {
  static const Page kPage = live_page();
  Exchange& exchange = *call.exchange;
  // In another page's frame, an operator could be led to click Approve unawares.
  exchange.add_header("Content-Security-Policy", kPage.policy + "; frame-ancestors 'none'");
  exchange.add_header("Referrer-Policy", "same-origin");
  return send_fresh(exchange, "text/html; charset=utf-8", kPage.html);
}

Status send_permissions(const Call& call) {
  std::vector<std::string> names;
  for (size_t bit = 0; bit < kPermissionNames.size(); ++bit) {
    if ((call.permissions >> bit & 1) != 0) names.emplace_back(kPermissionNames[bit]);
  }
  return send_fresh(*call.exchange, kJson,
                    JsonObject().raw("permissions", json_strings(names)).str());
}

}  // namespace

std::vector<Route> routes_for(const live::Agent* agent) {
  const auto send_history = [recorder = std::make_shared<Recorder>(agent)](const Call& call) {
    const Result<std::string> json = recorder->history().json(call.argument);
    return json.ok() ? send_fresh(*call.exchange, kJson, *json) : json.status();
  };
  return {{"GET", "/dashboard", 0, Route::Body::kNone, send_page},
          {"GET", "/dashboard/permissions", 0, Route::Body::kNone, send_permissions},
          {"GET", "/dashboard/history/{span}", kRead, Route::Body::kNone, send_history}};
}

}  // namespace ganglion::serve::dashboard
