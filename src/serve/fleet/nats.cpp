#include <nats/nats.h>

#include "base/file.h"
#include "base/metrics.h"
#include "base/text.h"
#include "serve/fleet/bus.h"

namespace ganglion::fleet {
namespace {

constexpr int64_t kWaitMilliseconds = 2000;
constexpr int64_t kSecondInNats = 1'000'000'000;
constexpr int kMaxWaitingQuestions = 16;

struct Destroyer {
  void operator()(natsOptions* object) const { natsOptions_Destroy(object); }
  void operator()(natsConnection* object) const { natsConnection_Destroy(object); }
  void operator()(natsSubscription* object) const { natsSubscription_Destroy(object); }
  void operator()(natsMsg* object) const { natsMsg_Destroy(object); }
  void operator()(natsInbox* object) const { natsInbox_Destroy(object); }
  void operator()(jsCtx* object) const { jsCtx_Destroy(object); }
  void operator()(jsStreamInfo* object) const { jsStreamInfo_Destroy(object); }
};
template <typename Object>
using Held = std::unique_ptr<Object, Destroyer>;

// Lends an owner to a function that returns an object through a pointer.
template <typename Object>
class Into {
 public:
  explicit Into(Held<Object>& owner) : owner_(owner) {}
  ~Into() { owner_.reset(object_); }
  operator Object**() { return &object_; }

 private:
  Held<Object>& owner_;
  Object* object_ = nullptr;
};

Status checked(natsStatus status, std::string_view doing) {
  if (status == NATS_OK) return {};
  natsStatus latest = NATS_OK;
  const char* text = nats_GetLastError(&latest);
  std::string_view detail = latest == status && text != nullptr ? text : natsStatus_GetText(status);
  // The library starts with its own file and line.
  if (const size_t end = detail.find("): ");
      detail.starts_with('(') && end != std::string_view::npos)
    detail.remove_prefix(end + 3);
  return failure(Code::kNetwork, "cannot {}: {}", doing, printable(detail.substr(0, 200)));
}

std::string_view data_of(const Held<natsMsg>& message) {
  return {natsMsg_GetData(message.get()),
          static_cast<size_t>(natsMsg_GetDataLength(message.get()))};
}

int64_t milliseconds(Seconds time) { return static_cast<int64_t>(time.count() * 1e3); }

Status set_credentials(natsOptions* options, const std::string& path) {
  GANGLION_ASSIGN(const std::string secret, read_secret(path));
  const std::string doing = "use the credentials in " + path;
  if (secret.find("BEGIN NATS USER JWT") != std::string::npos)
    return checked(natsOptions_SetUserCredentialsFromFiles(options, path.c_str(), nullptr), doing);
  // The library writes these into JSON as they are.
  if (printable(secret) != secret || secret.find_first_of("\"\\") != std::string::npos) {
    return invalid(
        "{} must be a NATS .creds file, or one line of USER:PASSWORD or a token, with no "
        "quote or backslash",
        path);
  }
  const size_t colon = secret.find(':');
  if (colon == std::string::npos)
    return checked(natsOptions_SetToken(options, secret.c_str()), doing);
  return checked(natsOptions_SetUserInfo(options, secret.substr(0, colon).c_str(),
                                         secret.substr(colon + 1).c_str()),
                 doing);
}

Status set_tls(natsOptions* options, const remote::FleetSettings& settings) {
  const auto is_tls = [](const std::string& url) { return url.starts_with("tls:"); };
  if (settings.authority.empty() && settings.certificate.empty() &&
      std::none_of(settings.servers.begin(), settings.servers.end(), is_tls)) {
    return {};
  }
  GANGLION_TRY(checked(natsOptions_SetSecure(options, true), "use TLS"));
  if (!settings.authority.empty()) {
    GANGLION_TRY(checked(natsOptions_LoadCATrustedCertificates(options, settings.authority.c_str()),
                         "load " + settings.authority));
  }
  if (settings.certificate.empty()) return {};
  return checked(natsOptions_LoadCertificatesChain(options, settings.certificate.c_str(),
                                                   settings.private_key.c_str()),
                 "load " + settings.certificate);
}

// The files are read again for each connection, so they can be renewed in place.
Result<Held<natsOptions>> options_from(const remote::FleetSettings& settings) {
  Held<natsOptions> held;
  GANGLION_TRY(checked(natsOptions_Create(Into(held)), "start the NATS client"));
  natsOptions* options = held.get();
  std::vector<const char*> urls;
  urls.reserve(settings.servers.size());
  for (const std::string& url : settings.servers) urls.push_back(url.c_str());
  const auto on_error = [](natsConnection*, natsSubscription*, natsStatus, void*) {
    Counter("ganglion_fleet_overruns_total", "Times that messages came faster than they were taken")
        .add();
  };
  for (const natsStatus status :
       {natsOptions_SetServers(options, urls.data(), static_cast<int>(urls.size())),
        natsOptions_SetName(options, settings.name.c_str()),
        natsOptions_SetAllowReconnect(options, false),
        natsOptions_SetTimeout(options, kWaitMilliseconds),
        natsOptions_SetWriteDeadline(options, kWaitMilliseconds),
        natsOptions_SetPingInterval(options, kWaitMilliseconds),
        natsOptions_SetMaxPingsOut(options, 2), natsOptions_SetNoEcho(options, true),
        natsOptions_SetSendAsap(options, true),
        natsOptions_SetErrorHandler(options, on_error, nullptr)}) {
    GANGLION_TRY(checked(status, "set up the NATS client"));
  }
  if (!settings.credentials.empty()) GANGLION_TRY(set_credentials(options, settings.credentials));
  GANGLION_TRY(set_tls(options, settings));
  return held;
}

class NatsBus final : public Bus {
 public:
  explicit NatsBus(remote::FleetSettings settings)
      : settings_(std::move(settings)),
        reports_(settings_.stream + ".reports."),
        questions_(settings_.stream + ".questions") {}

  Status connect() {
    GANGLION_ASSIGN(const Held<natsOptions> options, options_from(settings_));
    GANGLION_TRY(checked(natsConnection_Connect(Into(connection_), options.get()), "connect"));
    jsOptions jet_options;
    jsOptions_Init(&jet_options);
    jet_options.Wait = kWaitMilliseconds;
    return checked(natsConnection_JetStream(Into(jet_), connection_.get(), &jet_options),
                   "use JetStream");
  }

  bool is_open() const override {
    return natsConnection_Status(connection_.get()) == NATS_CONN_STATUS_CONNECTED;
  }

  Result<Stream> stream() override {
    const std::string subject = reports_ + "*";
    if (!bell_) {
      GANGLION_TRY(
          checked(natsConnection_SubscribeSync(Into(bell_), connection_.get(), subject.c_str()),
                  "subscribe"));
      natsSubscription_SetPendingLimits(bell_.get(), 1024, 4 << 20);
    }
    Held<jsStreamInfo> info;
    const char* name = settings_.stream.c_str();
    natsStatus status = js_GetStreamInfo(Into(info), jet_.get(), name, nullptr, nullptr);
    if (status == NATS_NOT_FOUND) {
      const char* subjects = subject.c_str();
      jsStreamConfig config;
      jsStreamConfig_Init(&config);
      config.Name = name;
      config.Subjects = &subjects;
      config.SubjectsLen = 1;
      config.Storage = js_FileStorage;
      config.Replicas = settings_.replicas;
      config.MaxMsgs = 100'000;
      config.MaxBytes = 256 << 20;
      config.MaxAge = kSecondInNats * 30 * 86400;
      config.MaxMsgSize = kMaxReportBytes + 1024;
      status = js_AddStream(Into(info), jet_.get(), &config, nullptr, nullptr);
    }
    if (status == NATS_NO_RESPONDERS)
      return failure(Code::kNetwork, "the NATS server has no JetStream for this user");
    GANGLION_TRY(checked(status, "open the stream"));
    return Stream{info->Created, info->State.FirstSeq, info->State.LastSeq};
  }

  Status publish(const std::string& id, const std::string& json) override {
    jsPubOptions options;
    jsPubOptions_Init(&options);
    options.MsgId = id.c_str();
    return checked(js_Publish(nullptr, jet_.get(), (reports_ + settings_.name).c_str(), json.data(),
                              static_cast<int>(json.size()), &options, nullptr),
                   "publish");
  }

  Result<std::optional<Message>> read(uint64_t sequence) override {
    Held<natsMsg> message;
    const natsStatus status =
        js_GetMsg(Into(message), jet_.get(), settings_.stream.c_str(), sequence, nullptr, nullptr);
    if (status == NATS_NOT_FOUND) return std::optional<Message>();
    GANGLION_TRY(checked(status, "read the stream"));
    const std::string subject = natsMsg_GetSubject(message.get());
    return std::optional(
        Message{subject.starts_with(reports_) ? subject.substr(reports_.size()) : "",
                std::string(data_of(message)), natsMsg_GetTime(message.get())});
  }

  bool await_report(Seconds wait) override {
    bool has_rung = false;
    for (int count = 0; count < 1024; ++count) {
      Held<natsMsg> message;
      const natsStatus status =
          natsSubscription_NextMsg(Into(message), bell_.get(), has_rung ? 0 : milliseconds(wait));
      if (status != NATS_OK && status != NATS_SLOW_CONSUMER) break;
      has_rung = true;
    }
    return has_rung;
  }

  Result<std::string> ask(const std::string& json, const remote::Patience& patience) override {
    // Nothing tells of an adviser that died with the question, and the next may be well.
    constexpr double kLongestSeconds = 10;
    Held<natsInbox> inbox;
    Held<natsSubscription> replies;
    GANGLION_TRY(checked(natsInbox_Create(Into(inbox)), "ask"));
    GANGLION_TRY(checked(
        natsConnection_SubscribeSync(Into(replies), connection_.get(), inbox.get()), "ask"));
    GANGLION_TRY(
        checked(natsConnection_PublishRequest(connection_.get(), questions_.c_str(), inbox.get(),
                                              json.data(), static_cast<int>(json.size())),
                "ask"));
    for (const Stopwatch asking; !patience.has_run_out() && asking.seconds() < kLongestSeconds;) {
      Held<natsMsg> reply;
      const natsStatus status = natsSubscription_NextMsg(Into(reply), replies.get(), 100);
      if (status == NATS_TIMEOUT) continue;
      if (status == NATS_NO_RESPONDERS || (reply && natsMsg_IsNoResponders(reply.get())))
        return failure(Code::kNetwork, "no other member has --advise");
      GANGLION_TRY(checked(status, "ask"));
      return std::string(data_of(reply));
    }
    return failure(Code::kNetwork, "no member has answered");
  }

  void advise(const remote::Advise& answer, Seconds wait) override {
    if (!asked_) {
      natsConnection_QueueSubscribeSync(Into(asked_), connection_.get(), questions_.c_str(),
                                        "advisers");
      natsSubscription_SetPendingLimits(asked_.get(), kMaxWaitingQuestions, 1 << 20);
    }
    Held<natsMsg> question;
    natsSubscription_NextMsg(Into(question), asked_.get(), milliseconds(wait));
    const char* inbox = question ? natsMsg_GetReply(question.get()) : nullptr;
    // Or a question could have this member publish, in its own name, to any subject.
    if (inbox == nullptr || !std::string_view(inbox).starts_with("_INBOX.")) return;
    natsConnection_PublishString(connection_.get(), inbox, answer(data_of(question)).c_str());
  }

 private:
  const remote::FleetSettings settings_;
  const std::string reports_;
  const std::string questions_;
  Held<natsConnection> connection_;
  Held<jsCtx> jet_;
  Held<natsSubscription> bell_;
  Held<natsSubscription> asked_;
};

}  // namespace

Status check_nats(const remote::FleetSettings& settings) { return options_from(settings).status(); }

Result<std::shared_ptr<Bus>> connect_to_nats(const remote::FleetSettings& settings) {
  auto bus = std::make_shared<NatsBus>(settings);
  GANGLION_TRY(bus->connect());
  return std::shared_ptr<Bus>(std::move(bus));
}

}  // namespace ganglion::fleet
