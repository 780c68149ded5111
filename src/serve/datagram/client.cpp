#include "serve/datagram/client.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "base/descriptor.h"
#include "base/stopwatch.h"
#include "serve/datagram/protocol/socket_address.h"

namespace ganglion::datagram {
namespace {

// In seconds.
constexpr double kFirstHelloWait = 0.1;
constexpr double kShortestWait = 0.01;
constexpr double kModelWait = 0.05;  // While all that the server has made has arrived.
constexpr double kLongestWait = 0.5;
constexpr double kKeepAlive = 1;

// One question on its way.
struct Exchange {
  uint32_t id = 0;
  Buffer request;
  uint64_t missing = 0;  // The fragments that the server is not known to have.
  uint32_t received = 0;
  uint32_t available = 0;
  uint32_t acknowledged = 0;
  std::optional<uint32_t> reported_gap;
  ResponseReader reader;

  size_t fragments() const {
    return std::max<size_t>((request.size() + kFragmentSize - 1) / kFragmentSize, 1);
  }
};

}  // namespace

class Client::Connection {
 public:
  Connection(std::string server, Descriptor socket, const Key& key, const ClientOptions& options)
      : server_(std::move(server)), socket_(std::move(socket)), codec_(key), options_(options) {}

  Result<Response> ask(const Question& question, const TextCallback& on_text) {
    Exchange exchange;
    GANGLION_ASSIGN(exchange.request, encode(question));
    hint_.clear();
    // A request is never moved to another session, so it must start on one that the server has.
    if (!session_ || spoke_.seconds() > kPatienceSeconds / 2.0 ||
        session_->requests == UINT32_MAX) {
      GANGLION_TRY(shake_hands());
    }
    exchange.id = ++session_->requests;
    exchange.missing = (uint64_t{1} << exchange.fragments()) - 1;
    if (const Status status = complete(exchange, on_text); !status.ok()) {
      Buffer cancel;
      put_number(cancel, exchange.id, 4);
      send_sealed(Type::kCancel, cancel);
      session_.reset();
      return status;
    }
    return std::move(exchange.reader.response());
  }

 private:
  struct Session {
    SessionId id;
    SessionKeys keys;
    double round_trip;
    uint64_t sent = 0;
    uint32_t requests = 0;
    ReplayWindow window;
  };
  struct Arrival {
    Header header;
    Bytes datagram;
  };

  // An error here is as good as a loss, but may explain a silence.
  void send(Bytes datagram) {
    if (::send(socket_.get(), datagram.data(), datagram.size(), 0) < 0) {
      hint_ = errno_failure("sending fails").message();
    }
  }

  void send_sealed(Type type, Bytes body) {
    send(codec_.seal(session_->keys.client, {type, session_->id, ++session_->sent}, body));
    spoke_ = {};
  }

  std::optional<Arrival> receive(double seconds) {
    pollfd watched{socket_.get(), POLLIN, 0};
    const timespec timeout{0, static_cast<long>(std::clamp(seconds, 0.0, kLongestWait) * 1e9)};
    if (ppoll(&watched, 1, &timeout, nullptr) <= 0) return std::nullopt;
    const ssize_t size = recv(socket_.get(), incoming_.data(), incoming_.size(), MSG_DONTWAIT);
    if (size < 0) {
      if (errno == ECONNREFUSED) hint_ = "nothing listens there";
      if (errno == EHOSTUNREACH) hint_ = "the host cannot be reached";
      return std::nullopt;
    }
    const Bytes datagram = Bytes(incoming_).first(size);
    if (const uint8_t version = version_of(datagram).value_or(kVersion); version != kVersion) {
      hint_ = fmt::format("it says that it speaks version {}, not {}", version, kVersion);
    }
    const std::optional<Header> header = read_header(datagram);
    if (!header) return std::nullopt;
    return Arrival{*header, datagram};
  }

  Status silence(std::string_view likely_cause) const {
    return failure(Code::kNetwork, "no answer from {} in {:g} s: {}", server_,
                   options_.silence_seconds, hint_.empty() ? likely_cause : hint_);
  }

  Status shake_hands() {
    session_.reset();
    SessionId nonce{};
    fill_randomly(nonce);
    const Stopwatch trying;
    for (double wait = kFirstHelloWait; trying.seconds() < options_.silence_seconds;
         wait = std::min(2 * wait, kLongestWait)) {
      // The padding makes it as long as the welcome.
      send(codec_.sign(Type::kHello, nonce, SessionId{}));
      for (const Stopwatch waiting; waiting.seconds() < wait;) {
        const std::optional<Arrival> arrival = receive(wait - waiting.seconds());
        if (!arrival || arrival->header.type != Type::kWelcome) continue;
        if (!are_equal(codec_.verify(arrival->datagram).value_or(Bytes()), nonce)) continue;
        const SessionId& id = arrival->header.session;
        session_ = Session{id, codec_.keys_of(id), waiting.seconds()};
        hint_.clear();
        return {};
      }
    }
    return silence("no server is there, or it has another key");
  }

  void send_missing(const Exchange& exchange) {
    for (size_t index = 0; index < exchange.fragments(); ++index) {
      if ((exchange.missing >> index & 1) == 0) continue;
      Buffer body;
      put_number(body, exchange.id, 4);
      put_number(body, index, 1);
      put_number(body, exchange.fragments(), 1);
      const Bytes rest = nic::after(exchange.request, index * kFragmentSize);
      const Bytes data = rest.first(std::min(rest.size(), kFragmentSize));
      body.insert(body.end(), data.begin(), data.end());
      send_sealed(Type::kRequest, body);
    }
  }

  void acknowledge(Exchange& exchange, bool asks_again) {
    Buffer body;
    put_number(body, exchange.id, 4);
    put_number(body, exchange.received, 4);
    put_number(body, asks_again ? 1 : 0, 1);
    send_sealed(Type::kAcknowledge, body);
    exchange.acknowledged = exchange.received;
  }

  Status complete(Exchange& exchange, const TextCallback& on_text) {
    heard_ = {};
    send_missing(exchange);
    Stopwatch waiting;
    for (double backoff = 1; !exchange.reader.is_whole();) {
      const bool is_up_to_date = exchange.missing == 0 && exchange.received == exchange.available;
      const double base =
          std::max(3 * session_->round_trip, is_up_to_date ? kModelWait : kShortestWait);
      const double wait = std::min(base * backoff, kLongestWait);
      const auto progress = std::pair(exchange.missing, exchange.received);
      if (const std::optional<Arrival> arrival = receive(wait - waiting.seconds())) {
        GANGLION_TRY(handle(*arrival, exchange, on_text));
      }
      if (progress != std::pair(exchange.missing, exchange.received)) {
        backoff = 1;
        waiting = {};
      } else if (waiting.seconds() >= wait) {
        if (heard_.seconds() >= options_.silence_seconds) return silence("it has gone away");
        send_missing(exchange);
        acknowledge(exchange, true);
        backoff = std::min(2 * backoff, kLongestWait / kShortestWait);
        waiting = {};
      }
    }
    return {};
  }

  Status handle(const Arrival& arrival, Exchange& exchange, const TextCallback& on_text) {
    const Header& header = arrival.header;
    if (header.session != session_->id) return {};
    if (header.type == Type::kFull && codec_.verify(arrival.datagram)) {
      hint_ = "it is busy, with no room for another session";
    }
    if (header.type == Type::kReset && codec_.verify(arrival.datagram)) {
      return failure(
          Code::kNetwork,
          "{} has restarted or forgotten the session; the request may or may not have run",
          server_);
    }
    if (header.type != Type::kAnswer) return {};
    const std::optional<Bytes> body = codec_.open(session_->keys.server, arrival.datagram);
    if (!body || !session_->window.accept(header.number) || body->size() < kAnswerFields ||
        nic::load_be32(body->data()) != exchange.id) {
      return {};
    }
    GANGLION_TRY(take(*body, exchange, on_text));
    heard_ = {};  // Only now, as the time spent in `on_text` is not the server's silence.
    return {};
  }

  Status take(Bytes body, Exchange& exchange, const TextCallback& on_text) {
    exchange.missing &= ~nic::load_be64(&body[4]);
    const uint32_t offset = nic::load_be32(&body[12]);
    exchange.available = std::max(exchange.available, nic::load_be32(&body[16]));
    if (offset > exchange.received) {
      if (exchange.reported_gap != exchange.received) acknowledge(exchange, true);
      exchange.reported_gap = exchange.received;
      return {};
    }
    const Bytes fresh = nic::after(body, kAnswerFields + (exchange.received - offset));
    exchange.received += fresh.size();
    GANGLION_ASSIGN(const std::string_view text, exchange.reader.add(fresh));
    const bool is_due = exchange.received - exchange.acknowledged >= kAnswerWindow / 4 ||
                        spoke_.seconds() >= kKeepAlive;
    if (is_due) acknowledge(exchange, false);
    if (text.empty() || !on_text || on_text(text)) return {};
    return invalid("the request was cancelled");
  }

  std::string server_;
  Descriptor socket_;
  Codec codec_;
  ClientOptions options_;
  std::optional<Session> session_;
  Stopwatch heard_;
  Stopwatch spoke_;
  std::string hint_;  // From errors that nothing vouches for, so they never end a request.
  std::array<uint8_t, kMaxDatagram + 1> incoming_{};
};

Client::Client(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

Result<Client> Client::create(const std::string& server, const Key& key,
                              const ClientOptions& options) {
  GANGLION_ASSIGN(const SocketAddress address, resolve(server));
  Descriptor socket(::socket(address.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket.valid() || connect(socket.get(), address.get(), address.size) != 0) {
    return errno_failure("cannot reach " + server);
  }
  return Client(std::make_unique<Connection>(server, std::move(socket), key, options));
}

Result<Response> Client::ask(const Question& question, const TextCallback& on_text) {
  return connection_->ask(question, on_text);
}

}  // namespace ganglion::datagram
