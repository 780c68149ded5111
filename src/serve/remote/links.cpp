#include "serve/remote/links.h"

#include "base/environment.h"
#include "base/file.h"
#include "base/log.h"
#include "serve/fleet/member.h"
#include "serve/http/chores.h"
#include "serve/rdma/rdma.h"
#include "serve/remote/http_line.h"
#include "serve/remote/question.h"
#include "serve/remote/routing.h"

namespace ganglion::remote {
namespace {

constexpr size_t kMaxNews = 256;

Result<std::string> read_token(const std::string& path) {
  if (path.empty()) return first_variable({"GANGLION_REMOTE_TOKEN"});
  return read_secret(path);
}

class OpenLinks final : public Links {
 public:
  OpenLinks(LinkSettings settings, const Local& local, std::string token)
      : settings_(std::move(settings)),
        local_(local),
        token_(std::move(token)),
        routing_(local.counsel, remotes_,
                 {local.deadline, settings_.sure_from, settings_.prefers_remote}) {}

  Status start(const std::string& state_dir) override {
    has_agent_ = !state_dir.empty();
    const Tell tell = [this](News news) { queue(std::move(news)); };
    Advise advise;
    if (settings_.advises) {
      advise = [this](std::string_view json) { return answer_json(advise_on(json)); };
    }
    if (!settings_.rdma.listen.empty()) {
      GANGLION_ASSIGN(rdma_server_, rdma::Server::start(settings_.rdma, advise));
    }
    if (!settings_.fleet.servers.empty()) {
      GANGLION_ASSIGN(member_, fleet::Member::start(settings_.fleet, state_dir, advise, tell));
    }
    if (!has_agent_) return {};
    for (const std::string& url : settings_.remotes) {
      GANGLION_ASSIGN(Line line, line_to(url));
      const bool is_chat = url.starts_with("http") && !settings_.model.empty();
      remotes_.emplace_back(is_chat ? fmt::format("{} ({})", url, settings_.model) : url,
                            std::move(line), settings_.check_every, local_.cache, tell);
    }
    return {};
  }

  agent::live::Counsel* counsel() override {
    return settings_.remotes.empty() ? nullptr : &routing_;
  }
  Status witness(const agent::live::Event& event) override {
    return member_ ? member_->witness(event) : Status();
  }
  agent::Suggestions suggestions() override { return member_ ? member_->suggestions() : nullptr; }

  std::vector<News> news() override {
    const std::lock_guard lock(news_mutex_);
    return std::exchange(news_, {});
  }

  void describe(JsonObject& status, std::vector<std::string>& problems) override {
    std::vector<std::string> remotes;
    for (const RemoteModel& remote : remotes_) remotes.push_back(remote.describe(problems).str());
    status.raw("remotes", json_list(remotes)).add("advises", settings_.advises);
    if (member_) status.add("fleet", member_->describe(problems));
  }

  serve::Route route() override {
    const auto handle = [this](const serve::Call& call) -> Status {
      if (!settings_.advises) return failure(Code::kNotFound, "this server has no --advise");
      GANGLION_ASSIGN(agent::Prompt prompt, question_from(call.body));
      const bool is_added = requests_.add([this, prompt, exchange = call.exchange] {
        if (exchange->is_abandoned()) return;
        exchange->post([exchange, belief = advise_on(prompt)] {
          belief.ok() ? exchange->respond(200, serve::kJson, answer_json(belief))
                      : serve::send_error(*exchange, 503, belief.status().message());
        });
      });
      if (!is_added) serve::send_error(*call.exchange, 503, "too many questions wait");
      return {};
    };
    return {"POST", "/api/decide", serve::kInference, serve::Route::Body::kParsed, handle};
  }

  void finish_requests() override { requests_.finish(); }

 private:
  Result<Line> line_to(const std::string& url) {
    if (url == "fleet") return member_->line();
    if (url.starts_with("http")) return http_line(url, settings_.model, token_);
    return rdma::line_to(url.substr(url.find("//") + 2), settings_.rdma);
  }

  Result<agent::Belief> advise_on(std::string_view json) {
    if (json.size() > kMaxMessageBytes) return invalid("the question is too long");
    GANGLION_ASSIGN(const serve::Fields fields, serve::Fields::parse(json));
    GANGLION_ASSIGN(const agent::Prompt prompt, question_from(fields));
    return advise_on(prompt);
  }

  // One at a time, so that a decision of this agent's own waits for one of them at most.
  Result<agent::Belief> advise_on(const agent::Prompt& prompt) {
    const std::lock_guard lock(advice_mutex_);
    auto answer = local_.counsel->ask(prompt);
    Counter("ganglion_advice_total", "Other agents' questions to the decision model",
            {{"outcome", answer.ok() ? "answered" : "failed"}})
        .add();
    GANGLION_TRY(answer.status());
    return std::move(answer->belief);
  }

  void queue(News news) {
    if (!has_agent_) return log_event(Level::kInfo, news.event.name, {{"detail", news.message}});
    const std::lock_guard lock(news_mutex_);
    if (news_.size() < kMaxNews) return news_.push_back(std::move(news));
    Counter("ganglion_links_news_dropped_total", "News of remotes and the fleet that found no room")
        .add();
  }

  const LinkSettings settings_;
  const Local local_;
  const std::string token_;
  bool has_agent_ = false;
  std::mutex advice_mutex_;
  std::mutex news_mutex_;
  std::vector<News> news_;  // Guarded by `news_mutex_`.
  // Each of the rest has threads that use what stands above it.
  serve::Chores requests_{1};
  std::unique_ptr<rdma::Server> rdma_server_;
  std::unique_ptr<fleet::Member> member_;
  std::list<RemoteModel> remotes_;
  Routing routing_;
};

}  // namespace

Result<std::unique_ptr<Links>> Links::open(const LinkSettings& settings, const Local& local) {
  GANGLION_TRY(settings.check());
  if (settings.advises && local.counsel == nullptr) return invalid("--advise needs a model");
  GANGLION_ASSIGN(std::string token, read_token(settings.token_file));
  return std::unique_ptr<Links>(std::make_unique<OpenLinks>(settings, local, std::move(token)));
}

}  // namespace ganglion::remote
