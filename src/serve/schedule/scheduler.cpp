#include "serve/schedule/scheduler.h"

#include <thread>

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "serve/schedule/request_key.h"
#include "serve/schedule/scheduler_state.h"

namespace ganglion::serve {
namespace {

// The rest is for connections, queued requests and the machine's other work.
constexpr double kShareOfMemory = 0.85;

class ThreadedScheduler final : public Scheduler {
 public:
  ThreadedScheduler(const ServiceSettings& settings, models::Catalog& catalog,
                    uint64_t model_budget)
      : catalog_(catalog), state_(settings, model_budget) {}

  ~ThreadedScheduler() override {
    abandon();
    {
      const std::lock_guard lock(state_.mutex);
      state_.is_stopping = true;
    }
    for (auto* wake : {&state_.wake_loader, &state_.wake_planner, &state_.wake_decision_planner,
                       &state_.wake_inference}) {
      wake->notify_all();
    }
    for (std::thread& thread : threads_) thread.join();
  }

  // Before the threads start.
  Status preload(const std::string& name_or_path) {
    GANGLION_ASSIGN(const models::Card card, catalog_.pin(name_or_path));
    if (default_model_.empty()) default_model_ = card->name;
    if (state_.pool.find(*card) != nullptr) return {};
    Request request{.work = Load{}};
    complete(request, *card, state_.settings.context);
    GANGLION_ASSIGN(auto engine,
                    Engine::open(card, request.context, state_.settings, state_.pool.room()));
    GANGLION_TRY(state_.pool.could_hold(*engine));
    GANGLION_TRY(engine->start(state_.threads));
    engine->is_pinned = true;
    log_event(Level::kInfo, "preloaded", {{"model", card->name}, {"bytes", engine->bytes}});
    const std::lock_guard lock(state_.mutex);
    state_.pool.add(std::move(engine));
    return {};
  }

  void start_threads() {
    threads_.emplace_back(run_loader, std::ref(state_));
    threads_.emplace_back(run_planner, std::ref(state_), false);
    threads_.emplace_back(run_planner, std::ref(state_), true);
    threads_.emplace_back(run_inference, std::ref(state_));
  }

  Job submit(Request request, Priority priority, Clock::time_point deadline,
             Callbacks callbacks) override {
    const Job job = ++last_job_;
    Subscriber subscriber{job, std::move(callbacks), Clock::now(), deadline};
    const auto card = find_model(request.model);
    if (!card.ok()) {
      state_.queue.answer_now(subscriber, {Ending::kFailed, card.status()});
      return job;
    }
    complete(request, **card, state_.settings.context);
    std::string key = request_key(request, **card);
    const bool repeats = is_repeatable(request);
    if (const auto answer = ready_answer(request, key, repeats)) {
      if (request.keep_alive) keep_alive(**card, *request.keep_alive);
      if (repeats) subscriber.source = Source::kCached;
      if (subscriber.callbacks.on_piece && !answer->reply.empty())
        subscriber.callbacks.on_piece(answer->reply);
      state_.queue.answer_now(subscriber, {.answer = answer});
      return job;
    }
    const Rank rank{-static_cast<int>(priority), job};
    auto flight = std::make_unique<Flight>(Flight{
        priority, rank, subscriber.submitted, std::move(request), *card, std::move(key), repeats});
    enqueue(std::move(flight), std::move(subscriber));
    return job;
  }

  void cancel(Job job) override {
    const std::lock_guard lock(state_.mutex);
    if (state_.queue.cancel(job)) state_.tidy();
  }

  std::vector<LoadedModel> loaded() const override {
    const std::lock_guard lock(state_.mutex);
    std::vector<LoadedModel> models;
    for (const auto& engine : state_.pool.engines()) {
      const Clock::time_point expiry = ModelPool::expiry(*engine);
      if (state_.is_in_use(*engine) ||
          (engine->keep_alive != Seconds(0) && expiry > Clock::now()) || engine->is_pinned)
        models.push_back({engine->card, engine->bytes, engine->options.context, expiry});
    }
    return models;
  }

  bool drain(Clock::time_point deadline) override {
    SchedulerState::Lock lock(state_.mutex);
    is_draining_ = true;
    return state_.emptied.wait_until(lock, deadline, [&] { return state_.queue.jobs() == 0; });
  }

  void abandon() override {
    const std::lock_guard lock(state_.mutex);
    is_draining_ = true;
    for (const auto& [rank, flight] : state_.queue.flights())
      state_.queue.end(*flight, state_.queue.busy("it is shutting down"));
    state_.tidy();
  }

  bool is_draining() const override { return is_draining_; }

 private:
  Result<models::Card> find_model(const std::string& name) const {
    if (name.empty() && default_model_.empty()) return invalid("model is required");
    return catalog_.find(name.empty() ? default_model_ : name);
  }

  // From the cache, or the empty one of a request that only unloads.
  std::shared_ptr<const Answer> ready_answer(const Request& request, const std::string& key,
                                             bool repeats) {
    if (std::holds_alternative<Load>(request.work) && request.keep_alive == Seconds(0))
      return std::make_shared<const Answer>();
    const bool is_cached = repeats && request.may_reuse && state_.settings.answer_cache.bytes > 0;
    return is_cached ? state_.answers.find(key) : nullptr;
  }

  void keep_alive(const models::ModelCard& card, Seconds duration) {
    const std::lock_guard lock(state_.mutex);
    Engine* engine = state_.pool.find(card);
    if (engine == nullptr) return;
    engine->last_used = Clock::now();
    engine->is_dismissed = duration == Seconds(0);
    if (std::exchange(engine->keep_alive, duration) != duration) state_.wake_loader.notify_one();
  }

  void enqueue(std::unique_ptr<Flight> flight, Subscriber subscriber) {
    const std::lock_guard lock(state_.mutex);
    if (is_draining_)
      return state_.queue.answer_now(subscriber, state_.queue.busy("it is shutting down"));
    const bool is_decision = flight->priority == Priority::kDecision;
    Flight* added = state_.queue.admit(std::move(flight), std::move(subscriber));
    if (added != nullptr && !state_.place(*added)) state_.wake_loader.notify_one();
    state_.tidy();  // It may have displaced another.
    // For its deadline.
    (is_decision ? state_.wake_decision_planner : state_.wake_planner).notify_one();
  }

  void refresh_gauges() const {
    const auto set = [](const char* name, const char* help, uint64_t value) {
      Gauge(name, help).set(static_cast<double>(value));
    };
    set("ganglion_answer_cache_bytes", "Held by the cache of answers", state_.answers.bytes());
    set("ganglion_inference_threads", "Threads that run the models", state_.threads.size());
    const std::lock_guard lock(state_.mutex);
    const size_t running = state_.queue.running_jobs();
    set("ganglion_requests_running", "Requests in a batch", running);
    set("ganglion_queue_depth", "Requests that wait", state_.queue.jobs() - running);
    set("ganglion_models_loaded", "Models in memory", state_.pool.engines().size());
    set("ganglion_model_memory_bytes", "What they take with their caches full", state_.pool.used());
    set("ganglion_model_memory_budget_bytes", "What they may take", state_.pool.budget());
  }

  models::Catalog& catalog_;
  std::string default_model_;
  SchedulerState state_;
  std::atomic<Job> last_job_{0};
  std::atomic<bool> is_draining_{false};
  std::vector<std::thread> threads_;
  ScrapeHook gauges_{[this] { refresh_gauges(); }};
};

}  // namespace

Result<std::unique_ptr<Scheduler>> Scheduler::start(const ServiceSettings& settings,
                                                    models::Catalog& catalog) {
  uint64_t budget = settings.memory_budget.bytes;
  const uint64_t available = available_memory();
  if (budget == 0) budget = static_cast<uint64_t>(kShareOfMemory * static_cast<double>(available));
  if (budget > available) {
    log_event(Level::kWarning, "model.memory_budget is lowered to what is free",
              {{"bytes", available}});
    budget = available;
  }
  if (budget <= settings.answer_cache.bytes) {
    return invalid("a memory budget of {} leaves nothing beside inference.answer_cache",
                   with_si_prefix(static_cast<double>(budget), "B"));
  }
  auto scheduler =
      std::make_unique<ThreadedScheduler>(settings, catalog, budget - settings.answer_cache.bytes);
  for (const std::string& model : settings.preload)
    GANGLION_TRY(scheduler->preload(model).within("cannot preload " + model));
  scheduler->start_threads();
  return std::unique_ptr<Scheduler>(std::move(scheduler));
}

}  // namespace ganglion::serve
