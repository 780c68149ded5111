#include "serve/datagram/responder.h"

#include <algorithm>
#include <bit>

#include "serve/datagram/translate.h"

namespace ganglion::datagram {

Responder::Responder(const Key& key, serve::Service& service, size_t max_sessions, Hooks hooks,
                     Time now)
    : codec_(key),
      service_(service),
      hooks_(std::move(hooks)),
      sessions_(max_sessions, now),
      next_sweep_(now),
      requests_("ganglion_datagram_requests_total", "Whole requests that came as packets"),
      abandoned_("ganglion_datagram_abandoned_total", "Requests whose client went silent"),
      session_count_("ganglion_datagram_sessions", "Sessions in the table") {
  for (const char* fate : {"accepted", "hello", "malformed", "other_version", "forged", "replayed",
                           "wrong_address", "unknown_session", "no_room"}) {
    fates_.emplace_back("ganglion_datagrams_total", "Datagrams received, by what became of them",
                        Labels{{"fate", fate}});
  }
}

Responder::~Responder() {
  for (const Session& session : sessions_.all()) {
    if (session.exchange.job) service_.cancel(*session.exchange.job);
  }
}

Responder::Fate Responder::receive(const Peer& peer, Bytes datagram, Time now) {
  const Fate fate = dispatch(peer, datagram, now);
  fates_[static_cast<size_t>(fate)].add();
  return fate;
}

Responder::Fate Responder::dispatch(const Peer& peer, Bytes datagram, Time now) {
  if (version_of(datagram).value_or(kVersion) != kVersion) {
    // Two servers must not answer each other for ever.
    if (static_cast<Type>(datagram[3]) != Type::kOtherVersion) {
      hooks_.send(peer, other_version_notice());
    }
    return Fate::kOtherVersion;
  }
  const std::optional<Header> header = read_header(datagram);
  if (!header) return Fate::kMalformed;
  if (header->type == Type::kHello) return greet(peer, *header, datagram, now);
  if (header->type < Type::kRequest || header->type > Type::kCancel) return Fate::kMalformed;
  return unseal(peer, *header, datagram, now);
}

Responder::Fate Responder::greet(const Peer& peer, const Header& header, Bytes datagram, Time now) {
  const std::optional<Bytes> padding = codec_.verify(datagram);
  if (!padding) return Fate::kForged;
  if (padding->size() < header.session.size()) return Fate::kMalformed;
  hooks_.send(peer, codec_.sign(Type::kWelcome, sessions_.issue(peer.remote, now), header.session));
  return Fate::kHello;
}

Responder::Fate Responder::unseal(const Peer& peer, const Header& header, Bytes datagram,
                                  Time now) {
  Session* session = sessions_.find(header.session);
  const SessionKeys keys = session != nullptr ? session->keys : codec_.keys_of(header.session);
  const std::optional<Bytes> body = codec_.open(keys.client, datagram);
  if (!body) return Fate::kForged;

  if (session == nullptr) {
    // Both refusals are as short as a packet can be.
    if (!sessions_.may_open(header.session, peer.remote, now)) {
      hooks_.send(peer, codec_.sign(Type::kReset, header.session));
      return Fate::kUnknownSession;
    }
    session = sessions_.open(header.session, now);
    if (session == nullptr) {
      hooks_.send(peer, codec_.sign(Type::kFull, header.session));
      return Fate::kNoRoom;
    }
    session->keys = keys;
    session->peer = peer;
    session_count_.set(static_cast<double>(sessions_.all().size()));
  }
  if (session->peer.remote != peer.remote) return Fate::kWrongAddress;
  if (!session->window.accept(header.number)) return Fate::kReplayed;
  session->peer = peer;
  sessions_.touch(*session, now);
  return follow(*session, header.type, *body, now);
}

Responder::Fate Responder::follow(Session& session, Type type, Bytes body, Time now) {
  const uint32_t id = body.size() < kCancelFields ? 0 : nic::load_be32(body.data());
  Exchange& exchange = session.exchange;
  if (id == 0) return Fate::kMalformed;
  if (id < exchange.id) return Fate::kReplayed;
  if (id > exchange.id) {
    if (exchange.job) service_.cancel(*exchange.job);
    exchange = {.id = id};
  }
  if (type == Type::kRequest) return take_fragment(session, body, now);
  if (type == Type::kAcknowledge) return take_acknowledgement(session, body);
  abort(exchange, Outcome::kFailed, "the request was cancelled");
  return Fate::kAccepted;
}

Responder::Fate Responder::take_fragment(Session& session, Bytes body, Time now) {
  if (body.size() < kRequestFields) return Fate::kMalformed;
  Exchange& exchange = session.exchange;
  const size_t index = body[4];
  const size_t count = body[5];
  const Bytes data = body.subspan(kRequestFields);
  const size_t end = index * kFragmentSize + data.size();
  const bool is_last = index + 1 == count;
  if (index >= count || count > kMaxFragments || end > kMaxRequestSize ||
      (!is_last && data.size() != kFragmentSize) ||
      (exchange.fragment_count != 0 && exchange.fragment_count != count)) {
    return Fate::kMalformed;
  }
  if (exchange.is_closed || (exchange.fragments >> index & 1) != 0) return Fate::kAccepted;

  exchange.fragment_count = count;
  exchange.fragments |= uint64_t{1} << index;
  exchange.request.resize(std::max(exchange.request.size(), end));
  std::copy(data.begin(), data.end(), exchange.request.data() + index * kFragmentSize);
  const bool is_whole = std::popcount(exchange.fragments) == static_cast<int>(count);
  if (is_whole) submit(session, now);
  // With no answer yet, say which fragments are here, so that the client sends only the others.
  if ((is_whole || is_last) && !send_new(session) && exchange.sent == 0) send_answer(session, 0);
  return Fate::kAccepted;
}

Responder::Fate Responder::take_acknowledgement(Session& session, Bytes body) {
  if (body.size() < kAcknowledgeFields) return Fate::kMalformed;
  Exchange& exchange = session.exchange;
  const size_t received = nic::load_be32(&body[4]);
  if (received > exchange.available()) return Fate::kMalformed;
  if (received > exchange.acknowledged) {
    Buffer& kept = exchange.unacknowledged;
    kept.erase(kept.begin(),
               kept.begin() + static_cast<ptrdiff_t>(received - exchange.acknowledged));
    exchange.acknowledged = received;
  }
  const bool asks_again = (body[8] & 1) != 0;
  if (asks_again || exchange.sent < received) exchange.sent = exchange.acknowledged;
  if (!send_new(session) && asks_again) send_answer(session, 0);
  return Fate::kAccepted;
}

void Responder::submit(Session& session, Time now) {
  Exchange& exchange = session.exchange;
  requests_.add();
  Result<Question> question = decode_question(std::exchange(exchange.request, {}));
  if (!question.ok()) return abort(exchange, Outcome::kFailed, question.status().message());
  exchange.is_closed = true;

  const auto streamed = std::make_shared<size_t>(0);
  serve::Callbacks callbacks;
  if (question->streams) {
    callbacks.on_piece = [this, streamed, to = session.id, id = exchange.id](const auto& piece) {
      *streamed += piece.text.size();
      if (!piece.text.empty()) post({to, id, encode_text(piece.text), false});
    };
  }
  callbacks.on_reply = [this, streamed, to = session.id, id = exchange.id](const auto& reply) {
    post({to, id, encode(response_for(reply, *streamed)), true});
  };
  Time deadline = serve::kNoDeadline;
  if (const std::optional<double> seconds = question->deadline_seconds) {
    deadline = now + std::chrono::duration_cast<serve::Clock::duration>(Seconds(*seconds));
  }
  exchange.job = service_.submit(request_for(*std::move(question)), serve::Priority::kNormal,
                                 deadline, std::move(callbacks));
  deliver();  // A cached answer is there already.
}

void Responder::abort(Exchange& exchange, Outcome outcome, std::string reason) {
  if (exchange.is_closed && !exchange.job) return;
  if (exchange.job) service_.cancel(*std::exchange(exchange.job, std::nullopt));
  exchange.is_closed = true;
  exchange.request = Buffer();
  const Buffer ending = encode(Response{outcome, std::move(reason)});
  exchange.unacknowledged.insert(exchange.unacknowledged.end(), ending.begin(), ending.end());
}

// The wake-up is inside the lock, so that once the last letter is taken its callback is done with
// us.
void Responder::post(Letter letter) {
  const std::lock_guard lock(mailbox_mutex_);
  mailbox_.push_back(std::move(letter));
  if (!has_mail_.exchange(true)) hooks_.wake();
}

bool Responder::deliver() {
  if (!has_mail_) return false;
  std::vector<Letter> letters;
  {
    const std::lock_guard lock(mailbox_mutex_);
    letters.swap(mailbox_);
    has_mail_ = false;
  }
  for (const Letter& letter : letters) {
    Session* session = sessions_.find(letter.session);
    if (session == nullptr) continue;
    Exchange& exchange = session->exchange;
    if (exchange.id != letter.request || !exchange.job) continue;
    Buffer& kept = exchange.unacknowledged;
    if (kept.size() + letter.bytes.size() > kMaxUnacknowledged) {
      abort(exchange, Outcome::kFailed, "more of the answer is waiting than the server keeps");
      continue;
    }
    kept.insert(kept.end(), letter.bytes.begin(), letter.bytes.end());
    if (letter.is_last) exchange.job.reset();
  }
  // Afterwards, so that letters which came together share a packet.
  for (const Letter& letter : letters) {
    if (Session* session = sessions_.find(letter.session)) send_new(*session);
  }
  return true;
}

bool Responder::send_new(Session& session) {
  Exchange& exchange = session.exchange;
  const size_t limit = std::min(exchange.available(), exchange.acknowledged + kAnswerWindow);
  if (exchange.sent >= limit) return false;
  while (exchange.sent < limit) {
    send_answer(session, std::min(limit - exchange.sent, kMaxBody - kAnswerFields));
  }
  return true;
}

void Responder::send_answer(Session& session, size_t size) {
  Exchange& exchange = session.exchange;
  Buffer body;
  body.reserve(kAnswerFields + size);
  put_number(body, exchange.id, 4);
  put_number(body, exchange.fragments, 8);
  put_number(body, exchange.sent, 4);
  put_number(body, exchange.available(), 4);
  const Bytes data =
      Bytes(exchange.unacknowledged).subspan(exchange.sent - exchange.acknowledged, size);
  body.insert(body.end(), data.begin(), data.end());
  exchange.sent += size;
  hooks_.send(session.peer, codec_.seal(session.keys.server,
                                        {Type::kAnswer, session.id, ++session.packets_sent}, body));
}

bool Responder::tend(Time now) {
  const bool had_mail = deliver();
  if (now < next_sweep_) return had_mail;
  next_sweep_ = now + std::chrono::seconds(1);
  for (Session& session : sessions_.all()) {
    if (now - session.heard < std::chrono::seconds(kPatienceSeconds)) break;
    if (session.exchange.job) abandoned_.add();
    abort(session.exchange, Outcome::kExpired, "the client was silent for too long");
  }
  return had_mail;
}

}  // namespace ganglion::datagram
