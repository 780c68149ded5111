#include "serve/http/http_server.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "serve/http/connection.h"

namespace ganglion::serve {
namespace {

using namespace std::chrono_literals;
using Clock = Connection::Clock;

// Beyond the limit, this many are told that the server is busy. Any more are closed.
constexpr size_t kMaxSurplus = 128;

class ThreadedServer final : public HttpServer {
 public:
  ThreadedServer(std::unique_ptr<Transport> transport, const ServerSettings& settings,
                 HttpHandler handler)
      : transport_(std::move(transport)),
        context_{*transport_, std::move(handler),
                 std::chrono::duration_cast<Clock::duration>(settings.client_timeout)},
        max_connections_(settings.max_connections),
        thread_([this] {
          transport_->run([this](std::unique_ptr<Stream> stream) { accept(std::move(stream)); },
                          [this] { return tick(); });
        }) {}

  ~ThreadedServer() override {
    // Posted, so that it follows every response that has been.
    transport_->post([this] { stop_by_ = Clock::now() + 1s; });
    thread_.join();
  }

  const std::string& url() const override { return transport_->url(); }

 private:
  void forget_closed() {
    std::erase_if(connections_, [](const auto& connection) { return connection->is_closed(); });
    open_.set(static_cast<double>(connections_.size()));
  }

  // So that clients that only hold connections cannot keep others out.
  void close_idlest() {
    Connection* idlest = nullptr;
    Clock::time_point earliest = Clock::now() - 1s;
    for (const auto& connection : connections_) {
      const auto since = connection->idle_since();
      if (!since || *since >= earliest) continue;
      earliest = *since;
      idlest = connection.get();
    }
    if (idlest != nullptr) idlest->close();
  }

  void accept(std::unique_ptr<Stream> stream) {
    forget_closed();
    if (connections_.size() >= max_connections_) {
      overflows_.add();
      close_idlest();
      forget_closed();
    }
    if (connections_.size() >= max_connections_ + kMaxSurplus) return;
    const bool is_surplus = connections_.size() >= max_connections_;
    connections_
        .emplace_back(std::make_shared<Connection>(context_, std::move(stream), is_surplus))
        ->start();
  }

  bool tick() {
    const Clock::time_point now = Clock::now();
    for (const auto& connection : connections_) connection->check_time(now);
    forget_closed();
    if (!stop_by_) return true;
    const auto is_writing = [](const auto& connection) { return connection->is_writing(); };
    if (now < *stop_by_ && std::any_of(connections_.begin(), connections_.end(), is_writing))
      return true;
    for (const auto& connection : connections_) connection->close();
    return false;
  }

  std::unique_ptr<Transport> transport_;
  Connection::Context context_;
  size_t max_connections_;
  std::vector<std::shared_ptr<Connection>> connections_;
  std::optional<Clock::time_point> stop_by_;
  Gauge open_{"ganglion_http_connections", "Open connections"};
  Counter overflows_{"ganglion_http_connection_overflows_total",
                     "Connections that found the limit reached"};
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(const ServerSettings& settings,
                                                      HttpHandler handler) {
  GANGLION_ASSIGN(auto transport, Transport::listen(settings));
  return std::unique_ptr<HttpServer>(
      std::make_unique<ThreadedServer>(std::move(transport), settings, std::move(handler)));
}

}  // namespace ganglion::serve
