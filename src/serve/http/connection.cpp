#include "serve/http/connection.h"

#include <atomic>
#include <ctime>

#include "base/log.h"
#include "base/text.h"

namespace ganglion::serve {
namespace {

using namespace std::chrono_literals;

// Longer than Go's client keeps an idle connection, so that it never sends into a closing one.
constexpr auto kIdleTimeout = 120s;
constexpr auto kLingerTimeout = 2s;
// A body may take this much longer than the timeout for each byte: 64 kB a second.
constexpr auto kTimeForByte = 15'625ns;
constexpr size_t kMaxInputBytes = 64 << 10;
constexpr size_t kMaxQueuedBytes = 16 << 20;

std::string http_date() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 40> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", &parts)};
}

}  // namespace

class Connection::Call final : public Exchange {
 public:
  Call(Connection& connection, HttpHead head)
      : connection_(&connection),
        transport_(connection.context_.transport),
        head_(std::move(head)) {}

  const HttpHead& head() const override { return head_; }
  void post(std::function<void()> work) override { transport_.post(std::move(work)); }
  bool is_abandoned() const override { return is_abandoned_; }
  bool is_streaming() const override { return is_streaming_; }

  void read_body(std::function<void(std::string_view)> on_piece,
                 std::function<void()> on_end) override {
    if (connection_ == nullptr) return;
    on_piece_ = std::move(on_piece);
    on_end_ = std::move(on_end);
    connection_->phase_ = Phase::kBody;
    connection_->read_deadline_ = Clock::now() + connection_->context_.client_timeout;
    if (ascii_lowercase(head_.header("expect")) == "100-continue")
      connection_->send("HTTP/1.1 100 Continue\r\n\r\n");
  }

  void on_abandoned(std::function<void()> action) override {
    if (connection_ != nullptr) on_abandoned_ = std::move(action);
  }

  void add_header(std::string_view name, std::string_view value) override {
    headers_.append(name).append(": ").append(value).append("\r\n");
  }

  void respond(int status, std::string_view type, std::string_view body) override {
    if (connection_ == nullptr) return;
    if (status != 204) add_header("Content-Length", std::to_string(body.size()));
    connection_->send(opening(status, type, true).append(head_.method == "HEAD" ? "" : body));
    finish(status);
  }

  void write(std::string_view type, std::string_view piece) override {
    if (connection_ == nullptr) return;
    if (connection_->queued_.size() > kMaxQueuedBytes) return connection_->close();
    const bool in_chunks = connection_->parser_->takes_chunks();
    std::string bytes;
    if (!std::exchange(is_streaming_, true)) {
      if (in_chunks) add_header("Transfer-Encoding", "chunked");
      bytes = opening(200, type, in_chunks);
    }
    if (!piece.empty())
      bytes += in_chunks ? fmt::format("{:x}\r\n{}\r\n", piece.size(), piece) : piece;
    connection_->send(bytes);
  }

  void end() override {
    if (connection_ == nullptr) return;
    if (connection_->parser_->takes_chunks()) connection_->send("0\r\n\r\n");
    finish(200);
  }

  // On copies, since responding lets go of the callbacks.
  void take_body(std::string_view piece, bool is_last) {
    if (const auto on_piece = on_piece_; !piece.empty()) on_piece(piece);
    if (!is_last || connection_ == nullptr) return;
    connection_->phase_ = Phase::kAnswering;
    on_piece_ = nullptr;
    std::exchange(on_end_, nullptr)();
  }

  void abandon() {
    is_abandoned_ = true;
    if (on_abandoned_) on_abandoned_();
    detach();
  }

 private:
  std::string opening(int status, std::string_view type, bool has_length) {
    const RequestParser& request = *connection_->parser_;
    // An unread body would be taken for the next request.
    keeps_alive_ = connection_->keeps_alive_ && has_length && request.is_done() &&
                   request.keeps_alive() && request.takes_chunks();
    if (!keeps_alive_) add_header("Connection", "close");
    if (!type.empty()) add_header("Content-Type", type);
    return fmt::format("HTTP/1.1 {} {}\r\nDate: {}\r\n{}\r\n", status, reason_phrase(status),
                       http_date(), headers_);
  }

  void finish(int status) {
    Connection* connection = connection_;
    detach();
    connection->end_call(status, keeps_alive_);
  }

  // The callbacks usually own this.
  void detach() {
    connection_ = nullptr;
    on_piece_ = nullptr;
    on_end_ = nullptr;
    on_abandoned_ = nullptr;
  }

  Connection* connection_;  // Null once the call is over.
  Transport& transport_;
  const HttpHead head_;
  std::string headers_;
  std::function<void(std::string_view)> on_piece_;
  std::function<void()> on_end_;
  std::function<void()> on_abandoned_;
  std::atomic<bool> is_abandoned_{false};
  bool is_streaming_ = false;
  bool keeps_alive_ = false;
};

Connection::Connection(Context& context, std::unique_ptr<Stream> stream, bool is_surplus)
    : context_(context),
      stream_(std::move(stream)),
      peer_(stream_->peer()),
      is_surplus_(is_surplus),
      read_deadline_(phase_start_ +
                     (is_surplus ? Clock::duration(kLingerTimeout) : context.client_timeout)) {}

std::optional<Connection::Clock::time_point> Connection::idle_since() const {
  return phase_ == Phase::kHead ? std::optional(phase_start_) : std::nullopt;
}

void Connection::read() {
  if (is_reading_ || is_closed() || input_.size() >= kMaxInputBytes) return;
  is_reading_ = true;
  stream_->read(block_, [self = shared_from_this()](size_t count) { self->on_read(count); });
}

void Connection::on_read(size_t count) {
  is_reading_ = false;
  if (count == 0 && phase_ == Phase::kFlushing) {
    keeps_alive_ = false;  // It may only have closed its own half.
    return;
  }
  if (count == 0 || is_closed()) return close();
  if (phase_ == Phase::kBody) {
    read_deadline_ = std::min(read_deadline_ + kTimeForByte * static_cast<int64_t>(count),
                              Clock::now() + context_.client_timeout);
  }
  has_heard_ = true;
  if (keeps_alive_) input_.append(block_.data(), count);
  parse();
}

void Connection::parse() {
  while (phase_ == Phase::kHead || phase_ == Phase::kBody) {
    if (input_.empty() && !parser_->is_done()) break;
    if (std::exchange(is_between_requests_, false))
      read_deadline_ = Clock::now() + context_.client_timeout;
    const auto body = parser_->take(input_);
    if (!body.ok()) {
      refuse(body.status().code() == Code::kUnsupported ? 431 : 400, body.status().message());
    } else if (phase_ == Phase::kBody) {
      std::shared_ptr(call_)->take_body(*body, parser_->is_done());
      break;
    } else if (parser_->has_head()) {
      begin_call();
    } else {
      break;
    }
  }
  read();
}

void Connection::begin_call() {
  HttpHead head = parser_->head();
  head.peer = peer_;
  const auto call = call_ = std::make_shared<Call>(*this, std::move(head));
  phase_ = Phase::kAnswering;
  phase_start_ = Clock::now();
  if (is_surplus_)
    return refuse(503, "server busy, please try again: there are too many connections");
  context_.handler.on_request(call);
}

void Connection::refuse(int status, const std::string& why) {
  keeps_alive_ = false;
  if (!call_) call_ = std::make_shared<Call>(*this, HttpHead{.peer = peer_});
  context_.handler.refuse(*std::shared_ptr(call_), status, why);
}

void Connection::send(std::string_view bytes) {
  queued_ += bytes;
  if (!is_writing()) flush();
}

void Connection::flush() {
  if (sent_ == sending_.size()) {
    std::string().swap(sending_);
    sending_.swap(queued_);
    sent_ = 0;
  }
  if (sending_.empty()) return on_flushed();
  write_deadline_ = Clock::now() + context_.client_timeout;
  stream_->write(std::string_view(sending_).substr(sent_),
                 [self = shared_from_this()](size_t count) {
                   self->sent_ += count;
                   count == 0 || self->is_closed() ? self->close() : self->flush();
                 });
}

void Connection::end_call(int status, bool keeps_alive) {
  Counter("ganglion_http_responses_total", "HTTP responses, by status",
          {{"status", std::to_string(status)}})
      .add();
  const HttpHead& head = call_->head();
  const auto elapsed =
      std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - phase_start_);
  // Probes and scrapes would drown the rest.
  const bool is_routine = status < 400 && (head.method == "GET" || head.method == "HEAD");
  log_event(is_routine ? Level::kDebug : Level::kInfo, "request",
            {{"method", head.method},
             {"path", head.path},
             {"status", status},
             {"ms", static_cast<double>(elapsed.count()) / 1e3},
             {"peer", peer_}});
  call_.reset();
  keeps_alive_ = keeps_alive;
  phase_ = Phase::kFlushing;
  if (!is_writing()) on_flushed();
}

void Connection::on_flushed() {
  if (phase_ != Phase::kFlushing) return;
  phase_start_ = Clock::now();
  if (keeps_alive_) {
    phase_ = Phase::kHead;
    read_deadline_ = phase_start_ + kIdleTimeout;
    is_between_requests_ = true;
    parser_.emplace();
    return parse();
  }
  // Closing with bytes unread would reset the connection, and could destroy the response.
  phase_ = Phase::kLingering;
  read_deadline_ = phase_start_ + kLingerTimeout;
  input_.clear();
  stream_->finish_writing();
  read();
}

void Connection::check_time(Clock::time_point now) {
  if (is_writing() && now > write_deadline_) {
    context_.timeouts.add();
    return close();
  }
  const bool awaits_client =
      phase_ == Phase::kHead || phase_ == Phase::kBody || phase_ == Phase::kLingering;
  if (!awaits_client || now <= read_deadline_) return;
  if (phase_ == Phase::kLingering || is_between_requests_) return close();
  context_.timeouts.add();
  // With nothing read, TLS may not have started.
  if (!has_heard_) return close();
  refuse(408, "the request was too slow to arrive");
}

void Connection::close() {
  if (std::exchange(phase_, Phase::kClosed) == Phase::kClosed) return;
  stream_->close();
  if (const auto call = std::exchange(call_, nullptr)) call->abandon();
}

}  // namespace ganglion::serve
