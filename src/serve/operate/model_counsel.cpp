#include "serve/operate/model_counsel.h"

#include <condition_variable>
#include <deque>

#include "base/stopwatch.h"
#include "serve/schedule/lru_cache.h"

namespace ganglion::serve {
namespace {

std::string key_of(const agent::Prompt& prompt) {
  std::string key = fmt::format("{} {} {} {}{}", static_cast<int>(prompt.matter),
                                prompt.stem.size(), prompt.text.size(), prompt.stem, prompt.text);
  for (const std::string_view option : prompt.options) key += fmt::format("\n{}", option);
  return key;
}

}  // namespace

struct ModelCounsel::Shared {
  struct Question {
    agent::Prompt prompt;
    std::string key;
    std::optional<Result<agent::Belief>> answer;
    bool is_abandoned = false;
  };

  explicit Shared(size_t cache_bytes) : cache("decisions", cache_bytes) {}

  void work(const Load& load) {
    pthread_setname_np(pthread_self(), "decisions");
    const Result<std::unique_ptr<agent::PromptJudge>> judge = load();
    // The first real question then finds the weights in memory and the threads awake.
    const Status warmed =
        judge.ok() ? (*judge)->read("Backups run at night.", "a flood").status() : judge.status();
    std::unique_lock lock(mutex);
    state = {warmed.ok() ? Phase::kReady : Phase::kFailed, warmed.message()};
    while (warmed.ok()) {
      changed.wait(lock, [&] { return is_stopping || !waiting.empty(); });
      if (is_stopping) return;
      const std::shared_ptr<Question> question = running = waiting.front();
      waiting.pop_front();
      began = {};
      lock.unlock();
      Result<agent::Belief> belief = (*judge)->answer(question->prompt);
      // Even a late answer is kept, for the next time that the question is put.
      if (belief.ok()) {
        cache.put(question->key, std::make_shared<const agent::Belief>(*belief),
                  belief->size() * sizeof(double));
      }
      lock.lock();
      question->answer = std::move(belief);
      pace += (began.seconds() - pace) / 2;
      running.reset();
      changed.notify_all();
    }
  }

  LruCache<const agent::Belief> cache;
  Counter timeouts{"ganglion_agent_model_timeouts_total", "Questions that the model was late for"};
  std::mutex mutex;  // Guards the rest.
  std::condition_variable changed;
  State state;
  std::deque<std::shared_ptr<Question>> waiting;  // At most one for each thread that asks.
  std::shared_ptr<Question> running;
  Stopwatch began;  // The latest question.
  double pace = 0;  // Seconds for one of late.
  bool is_stopping = false;
};

ModelCounsel::ModelCounsel(Load load, Seconds timeout, ByteSize cache)
    : timeout_(timeout),
      shared_(std::make_shared<Shared>(cache.bytes)),
      thread_([shared = shared_, load = std::move(load)] { shared->work(load); }) {}

ModelCounsel::~ModelCounsel() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_stopping = true;
  shared_->changed.notify_all();
  const bool is_loading = shared_->state.phase == Phase::kLoading;
  lock.unlock();
  is_loading ? thread_.detach() : thread_.join();
}

ModelCounsel::State ModelCounsel::state() const {
  const std::lock_guard lock(shared_->mutex);
  return shared_->state;
}

Seconds ModelCounsel::expected(const agent::Prompt& prompt) const {
  // A model that is passed over for being slow must get another chance.
  constexpr double kPaceHoldsSeconds = 30;
  if (shared_->cache.has(key_of(prompt))) return {};
  const std::lock_guard lock(shared_->mutex);
  const double since = shared_->began.seconds();
  if (!shared_->running) return Seconds(since < kPaceHoldsSeconds ? shared_->pace : 0);
  return Seconds(std::max(shared_->pace, since) * static_cast<double>(shared_->waiting.size() + 2));
}

Result<ModelCounsel::Answer> ModelCounsel::ask(const agent::Prompt& prompt) {
  std::string key = key_of(prompt);
  if (const auto known = shared_->cache.find(key)) return Answer{*known, true};

  const auto question =
      std::make_shared<Shared::Question>(Shared::Question{prompt, std::move(key)});
  std::unique_lock lock(shared_->mutex);
  if (shared_->state.phase != Phase::kReady)
    return failure(Code::kSystem, "the model is not loaded");
  // While it is late with one answer, nobody waits for another.
  if (!shared_->running || !shared_->running->is_abandoned) {
    shared_->waiting.push_back(question);
    shared_->changed.notify_all();
    shared_->changed.wait_for(lock, timeout_, [&] { return question->answer.has_value(); });
  }
  if (const auto& answer = question->answer) {
    GANGLION_TRY(answer->status().within("the model failed"));
    return Answer{**answer};
  }
  question->is_abandoned = true;
  std::erase(shared_->waiting, question);
  shared_->timeouts.add();
  return failure(Code::kSystem, "the model took longer than {} s", timeout_.count());
}

}  // namespace ganglion::serve
