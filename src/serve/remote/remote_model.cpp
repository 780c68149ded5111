#include "serve/remote/remote_model.h"

#include "serve/remote/question.h"

namespace ganglion::remote {
namespace {

// A server may have to load its model first.
constexpr Seconds kLongestQuestion{90};
constexpr Seconds kFirstRetry{0.25};
constexpr Seconds kLongestRetry{10};

}  // namespace

RemoteModel::RemoteModel(std::string name, Line line, Seconds check_every, ByteSize cache,
                         Tell tell)
    : name_(std::move(name)),
      line_(std::move(line)),
      check_every_(check_every),
      tell_(std::move(tell)),
      cache_("remote", cache.bytes),
      thread_([this] { work(); }) {}

RemoteModel::~RemoteModel() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

bool RemoteModel::is_up() const {
  const std::lock_guard lock(mutex_);
  return health_ && health_->ok();
}

std::optional<Seconds> RemoteModel::expected(const agent::Prompt& prompt) const {
  const std::lock_guard lock(mutex_);
  if (!health_ || !health_->ok()) return std::nullopt;
  if (cache_.has(question_json(prompt))) return Seconds(0);
  if (running_ && running_->is_abandoned) return std::nullopt;
  return Seconds(pace_ * static_cast<double>(waiting_.size() + (running_ ? 2 : 1)));
}

Result<agent::live::Counsel::Answer> RemoteModel::ask(const agent::Prompt& prompt, Seconds limit) {
  using Answer = agent::live::Counsel::Answer;
  if (const auto known = cache_.find(question_json(prompt))) return Answer{*known, true, name_};
  const auto question = std::make_shared<Question>(Question{prompt});
  std::unique_lock lock(mutex_);
  waiting_.push_back(question);
  changed_.notify_all();
  const auto is_down = [&] { return !health_ || !health_->ok(); };
  changed_.wait_for(lock, limit, [&] { return question->answer || is_down(); });
  std::erase(waiting_, question);
  if (question->answer && question->answer->ok()) {
    count("answered", answered_);
    return Answer{**question->answer, false, name_};
  }
  if (is_down() || question->answer) {
    count("failed", failed_);
    return failure(Code::kNetwork, "{} has failed", name_);
  }
  question->is_abandoned = true;
  if (running_) running_->is_abandoned = true;
  count("late", late_);
  return failure(Code::kNetwork, "{} took longer than {:.3g} s", name_, limit.count());
}

void RemoteModel::count(const char* outcome, uint64_t& tally) {
  ++tally;
  Counter("ganglion_remote_questions_total", "Questions of decisions that went to a remote model",
          {{"remote", name_}, {"outcome", outcome}})
      .add();
}

void RemoteModel::work() {
  pthread_setname_np(pthread_self(), "remote");
  std::unique_lock lock(mutex_);
  check(lock);
  for (Seconds retry = kFirstRetry; !is_stopping_;) {
    const bool is_healthy = health_ && health_->ok();
    retry = is_healthy ? kFirstRetry : std::min(2 * retry, kLongestRetry);
    const bool is_wanted = changed_.wait_for(lock, is_healthy ? check_every_ : retry, [&] {
      return is_stopping_ || (is_healthy && !waiting_.empty());
    });
    if (is_stopping_) return;
    if (!is_wanted) {
      check(lock);
      continue;
    }
    const std::shared_ptr<Question> question = running_ = waiting_.front();
    waiting_.pop_front();
    question->answer = put(question->prompt, lock);
    if (const Result<agent::Belief>& belief = *question->answer; belief.ok()) {
      cache_.put(question_json(question->prompt), std::make_shared<const agent::Belief>(*belief),
                 belief->size() * sizeof(double));
      pace_ += (last_seconds_ - pace_) / 2;
    }
    set_health(question->answer->status());
  }
}

// The first answer after an outage may include loading, so it is the second that is timed. Each
// check asks something new, or a cache at the far end would flatter it.
void RemoteModel::check(std::unique_lock<std::mutex>& lock) {
  const bool was_up = health_ && health_->ok();
  Status status;
  for (int round = was_up ? 1 : 0; round < 2 && status.ok(); ++round) {
    const std::string note = fmt::format("{} backups run at night; leave them alone.", ++checks_);
    running_ = std::make_shared<Question>(Question{agent::note_prompt(note, "UDP flood")});
    const agent::Prompt prompt = running_->prompt;
    status = put(prompt, lock).status();
  }
  if (status.ok()) pace_ = was_up ? (pace_ + last_seconds_) / 2 : last_seconds_;
  set_health(status);
}

Result<agent::Belief> RemoteModel::put(const agent::Prompt& prompt,
                                       std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  const Stopwatch asking;
  Result<agent::Belief> belief = line_(prompt, Patience(kLongestQuestion, is_stopping_));
  const double seconds = asking.seconds();
  if (belief.ok()) {
    ganglion::Histogram("ganglion_remote_seconds", "The time that a remote model took to answer",
                        {{"remote", name_}})
        .observe(seconds);
  }
  lock.lock();
  last_seconds_ = seconds;
  running_.reset();
  return belief;
}

void RemoteModel::set_health(const Status& status) {
  const bool is_news = !health_ || health_->ok() != status.ok();
  health_ = status;
  changed_.notify_all();
  if (!is_news || is_stopping_) return;
  Gauge("ganglion_remote_up", "Whether a remote model answers", {{"remote", name_}})
      .set(status.ok() ? 1 : 0);
  agent::live::Event event(status.ok() ? "remote_up" : "remote_down");
  event.json.add("remote", name_).add_if_any("reason", status.message());
  if (status.ok()) event.json.add("answer_ms", pace_ * 1e3);
  tell_({std::move(event), status.ok() ? fmt::format("{} answers in {:.1f} ms", name_, pace_ * 1e3)
                                       : status.within(name_).message()});
}

JsonObject RemoteModel::describe(std::vector<std::string>& problems) const {
  const std::lock_guard lock(mutex_);
  if (health_ && !health_->ok()) problems.push_back(health_->within(name_).message());
  return JsonObject()
      .add("name", name_)
      .add("state", !health_        ? "starting"
                    : health_->ok() ? "up"
                                    : "down")
      .add("asking", running_ != nullptr)
      .add("answer_ms", pace_ * 1e3)
      .add("answered", answered_)
      .add("late", late_)
      .add("failed", failed_);
}

}  // namespace ganglion::remote
