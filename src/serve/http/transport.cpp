#include "serve/http/transport.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>

namespace ganglion::serve {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Error = boost::system::error_code;

constexpr auto kTick = std::chrono::milliseconds(100);

// NOLINTBEGIN(bugprone-unused-return-value): a broken socket fails its next read or write.
class SocketStream final : public Stream {
 public:
  SocketStream(tcp::socket socket, asio::ssl::context* tls) : socket_(std::move(socket)) {
    socket_.set_option(tcp::no_delay(true), ignored_);
    socket_.set_option(tcp::socket::keep_alive(true), ignored_);
    if (tls != nullptr) secure_.emplace(socket_, *tls);
  }

  void read(std::span<char> buffer, Done done) override {
    const auto bytes = asio::buffer(buffer.data(), buffer.size());
    if (!secure_) return socket_.async_read_some(bytes, Completion{std::move(done)});
    if (has_shaken_hands_) return secure_->async_read_some(bytes, Completion{std::move(done)});
    secure_->async_handshake(asio::ssl::stream_base::server,
                             [this, buffer, done = std::move(done)](Error error) {
                               has_shaken_hands_ = !error;
                               error ? done(0) : read(buffer, done);
                             });
  }

  void write(std::string_view text, Done done) override {
    const auto bytes = asio::buffer(text.data(), text.size());
    secure_ ? secure_->async_write_some(bytes, Completion{std::move(done)})
            : socket_.async_write_some(bytes, Completion{std::move(done)});
  }

  void finish_writing() override { socket_.shutdown(tcp::socket::shutdown_send, ignored_); }
  void close() override { socket_.close(ignored_); }
  std::string peer() const override {
    return socket_.remote_endpoint(ignored_).address().to_string();
  }

 private:
  struct Completion {
    Done done;
    void operator()(Error error, size_t count) const { done(error ? 0 : count); }
  };

  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> secure_;
  bool has_shaken_hands_ = false;
  mutable Error ignored_;
};
// NOLINTEND(bugprone-unused-return-value)

class AsioTransport final : public Transport {
 public:
  Status load_certificate(const ServerSettings& settings) {
    if (settings.certificate.empty() != settings.private_key.empty())
      return invalid("server.tls needs both a certificate and a key");
    if (settings.certificate.empty()) return {};
    asio::ssl::context& tls = tls_.emplace(asio::ssl::context::tls_server);
    SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
    Error error;
    if (tls.use_certificate_chain_file(settings.certificate, error); error)
      return invalid("cannot use the certificate {}: {}", settings.certificate, error.message());
    if (tls.use_private_key_file(settings.private_key, asio::ssl::context::pem, error); error)
      return invalid("cannot use the key {}: {}", settings.private_key, error.message());
    return {};
  }

  Status bind(const std::string& text) {
    GANGLION_ASSIGN(const ListenAddress address, ListenAddress::parse(text));
    try {
      acceptor_ = tcp::acceptor(loop_, {asio::ip::make_address(address.ip), address.port});
    } catch (const boost::system::system_error& error) {
      return failure(Code::kSystem, "cannot listen on {}: {}", text, error.code().message());
    }
    const bool is_v6 = address.ip.find(':') != std::string::npos;
    url_ =
        fmt::format("{}://{}:{}", tls_ ? "https" : "http",
                    is_v6 ? '[' + address.ip + ']' : address.ip, acceptor_.local_endpoint().port());
    return {};
  }

  void run(std::function<void(std::unique_ptr<Stream>)> on_accept,
           std::function<bool()> on_tick) override {
    on_accept_ = std::move(on_accept);
    on_tick_ = std::move(on_tick);
    tick();
    loop_.run();
  }

  void post(std::function<void()> work) override { asio::post(loop_, std::move(work)); }
  const std::string& url() const override { return url_; }

 private:
  // After an error, such as having no descriptor left, the next tick tries again.
  void accept() {
    is_accepting_ = true;
    acceptor_.async_accept([this](Error error, tcp::socket socket) {
      is_accepting_ = false;
      if (error) return;
      on_accept_(std::make_unique<SocketStream>(std::move(socket), tls_ ? &*tls_ : nullptr));
      accept();
    });
  }

  void tick() {
    if (!on_tick_()) return loop_.stop();
    if (!is_accepting_) accept();
    timer_.expires_after(kTick);
    timer_.async_wait([this](Error) { tick(); });
  }

  std::optional<asio::ssl::context> tls_;
  asio::io_context loop_{1};
  tcp::acceptor acceptor_{loop_};
  asio::steady_timer timer_{loop_};
  std::function<void(std::unique_ptr<Stream>)> on_accept_;
  std::function<bool()> on_tick_;
  std::string url_;
  bool is_accepting_ = false;
};

}  // namespace

Result<std::unique_ptr<Transport>> Transport::listen(const ServerSettings& settings) {
  auto transport = std::make_unique<AsioTransport>();
  GANGLION_TRY(transport->load_certificate(settings));
  GANGLION_TRY(transport->bind(settings.listen));
  return std::unique_ptr<Transport>(std::move(transport));
}

}  // namespace ganglion::serve
