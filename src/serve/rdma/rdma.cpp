#include "serve/rdma/rdma.h"

#include "base/log.h"
#include "base/metrics.h"
#include "serve/rdma/channel.h"
#include "serve/remote/question.h"

namespace ganglion::rdma {
namespace {

constexpr Seconds kToProveTheKey{10};
// An agent checks on its remotes more often than this.
constexpr Seconds kLongestSilence{300};

void count_connection(const char* outcome) {
  Counter("ganglion_rdma_connections_total", "Connections over libfabric, by how they ended",
          {{"outcome", outcome}})
      .add();
}

class Caller {
 public:
  Caller(std::string address, std::string provider, const datagram::Key& key)
      : address_(std::move(address)), provider_(std::move(provider)), key_(key) {}

  Result<agent::Belief> operator()(const agent::Prompt& prompt, const remote::Patience& patience) {
    const Result<std::string> answer = exchange(remote::question_json(prompt), patience);
    if (!answer.ok()) channel_.reset();
    GANGLION_TRY(answer.status());
    return remote::answer_from(*answer, prompt.options.size());
  }

 private:
  Result<std::string> exchange(const std::string& question, const remote::Patience& patience) {
    if (!channel_) {
      GANGLION_ASSIGN(std::unique_ptr<Pipe> pipe, connect_to(address_, provider_));
      channel_ = std::make_shared<Channel>(std::move(pipe), key_, Channel::End::kClient);
      GANGLION_TRY(channel_->greet(patience));
    }
    GANGLION_TRY(channel_->send(question, patience));
    return channel_->receive(patience);
  }

  std::string address_;
  std::string provider_;
  datagram::Key key_;
  std::shared_ptr<Channel> channel_;
};

}  // namespace

Result<remote::Line> line_to(const std::string& address, const remote::RdmaSettings& settings) {
  GANGLION_ASSIGN(const datagram::Key key, datagram::load_key(settings.key_file));
  return remote::Line(Caller(address.substr(0, address.find('/')), settings.provider, key));
}

Result<std::unique_ptr<Server>> Server::start(const remote::RdmaSettings& settings,
                                              remote::Advise advise) {
  std::unique_ptr<Server> server(new Server());
  GANGLION_ASSIGN(server->key_, datagram::load_key(settings.key_file));
  GANGLION_ASSIGN(server->listener_, listen_at(settings.listen, settings.provider));
  server->advise_ = std::move(advise);
  server->thread_ = std::thread(&Server::accept_all, server.get());
  log_event(Level::kInfo, "advising over libfabric",
            {{"address", settings.listen}, {"provider", settings.provider}});
  return server;
}

Server::~Server() {
  is_stopping_ = true;
  if (thread_.joinable()) thread_.join();
  for (Connection& connection : connections_) connection.thread.join();
}

void Server::accept_all() {
  pthread_setname_np(pthread_self(), "rdma");
  while (!is_stopping_) {
    Result<std::unique_ptr<Pipe>> pipe = listener_->accept(Seconds(0.1));
    connections_.remove_if([](Connection& connection) {
      if (!connection.has_ended) return false;
      connection.thread.join();
      return true;
    });
    if (!pipe.ok()) {
      count_connection("failed");
      log_event(Level::kDebug, "a connection failed", {{"error", pipe.status().message()}});
      std::this_thread::sleep_for(Seconds(0.01));
    } else if (*pipe && connections_.size() == kMaxConnections) {
      count_connection("too_many");
    } else if (*pipe) {
      Connection& connection = connections_.emplace_back();
      connection.thread = std::thread([this, &connection, accepted = *std::move(pipe)]() mutable {
        const Status ending = converse(std::move(accepted));
        count_connection(ending.code() == Code::kMismatch ? "wrong_key" : "closed");
        connection.has_ended = true;
      });
    }
  }
}

Status Server::converse(std::unique_ptr<Pipe> pipe) {
  Channel channel(std::move(pipe), key_, Channel::End::kServer);
  GANGLION_TRY(channel.greet({kToProveTheKey, is_stopping_}));
  for (Seconds wait = kToProveTheKey;; wait = kLongestSilence) {
    const Result<std::string> question = channel.receive({wait, is_stopping_});
    if (question.status().code() == Code::kMismatch) {
      // The peer cannot open this either, and so learns why.
      (void)channel.send("{}", {kToProveTheKey, is_stopping_});
    }
    GANGLION_TRY(question.status());
    GANGLION_TRY(channel.send(advise_(*question), {kToProveTheKey, is_stopping_}));
  }
}

}  // namespace ganglion::rdma
