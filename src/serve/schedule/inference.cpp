#include "serve/schedule/scheduler_state.h"

namespace ganglion::serve {
namespace {

Counter token_counter(const char* kind) {
  return {"ganglion_tokens_total",
          "Tokens that were generated, that went through a model, or that a shared prefix saved",
          {{"kind", kind}}};
}

class Inference {
 public:
  explicit Inference(SchedulerState& state) : state_(state), lock_(state.mutex) {}

  void run() {
    while (!state_.is_stopping) {
      clear_away();
      Engine* engine = fill_batches();
      if (engine == nullptr) {
        if (!has_refused_) state_.wake_inference.wait(lock_);
        continue;
      }
      engine->last_step = ++steps_;
      lock_.unlock();
      engine->batcher->step();
      count_work(*engine);
      lock_.lock();
    }
  }

 private:
  void clear_away() {
    has_refused_ = false;
    for (auto next = state_.queue.flights().begin(); next != state_.queue.flights().end();) {
      Flight& flight = *(next++)->second;
      if (flight.stage != Stage::kRunning || !flight.is_over()) continue;
      for (const auto ticket : flight.tickets) flight.engine->batcher->cancel(ticket);
      flight.plan.return_constraint(*flight.engine);
      state_.release(flight);
    }
  }

  // Each priority may fill a batch whatever the lower ones have in it. Returns the engine with the
  // most urgent work; equals take turns.
  Engine* fill_batches() {
    std::map<const Engine*, size_t> tasks;
    const Flight* first = nullptr;
    for (const auto& [rank, flight] : state_.queue.flights()) {
      if (flight->stage == Stage::kRunning) tasks[flight->engine] += unfinished(*flight);
      if (flight->stage < Stage::kPlanned) continue;
      size_t& count = tasks[flight->engine];
      for (; has_room(*flight, count) && flight->tickets.size() < flight->plan.tasks.size();
           ++count)
        add_task(*flight);
      if (unfinished(*flight) == 0) continue;
      if (first == nullptr || (flight->priority == first->priority &&
                               flight->engine->last_step < first->engine->last_step)) {
        first = flight.get();
      }
    }
    return first != nullptr && !has_refused_ ? first->engine : nullptr;
  }

  static size_t unfinished(const Flight& flight) {
    return flight.tickets.size() - flight.finished_tasks;
  }

  bool has_room(const Flight& flight, size_t tasks_ahead) const {
    return !flight.is_over() && tasks_ahead < static_cast<size_t>(state_.settings.parallel) &&
           flight.engine->batcher->unfinished() < llm::Batcher::kMaxTasks;
  }

  void add_task(Flight& flight) {
    const size_t index = flight.tickets.size();
    if (index == 0) {
      flight.stage = Stage::kRunning;
      flight.started = Clock::now();
      flight.plan.answer.wait_seconds = Seconds(flight.started - flight.submitted).count();
      waits_.observe(flight.plan.answer.wait_seconds);
      (flight.priority == Priority::kDecision ? state_.wake_decision_planner : state_.wake_planner)
          .notify_one();
    }
    llm::Task task = std::move(flight.plan.tasks[index]);
    task.priority = static_cast<int>(flight.priority);
    task.done = [this, &flight, index](Result<llm::Outcome> outcome) {
      take(flight, index, std::move(outcome));
    };
    if (auto* work = std::get_if<llm::Generate>(&task.work)) listen(flight, *work);
    if (const auto ticket = flight.engine->batcher->add(std::move(task)); ticket.ok()) {
      flight.tickets.push_back(*ticket);
    } else {
      state_.fail(flight, ticket.status());
      has_refused_ = true;
    }
  }

  // The callbacks from here on run inside a step, without the lock.

  void listen(Flight& flight, llm::Generate& work) {
    work.emit = [this, &flight](std::string_view text) {
      if (Piece piece = flight.plan.reader.push(text); !piece.empty())
        publish(flight, std::move(piece));
      return true;
    };
    const bool wants_odds = std::get<Generate>(flight.request.work).odds.has_value();
    if (!wants_odds) return;
    work.options.see_odds = [&flight](const llm::TokenOdds& seen) {
      const auto text_of = [&](llm::Token token, float log_probability) {
        return TokenText{std::string(flight.engine->model->tokenizer().piece(token)),
                         log_probability};
      };
      Odds& odds = flight.odds.emplace_back(Odds{text_of(seen.token, seen.log_probability)});
      for (const auto& [token, value] : seen.likeliest)
        odds.likeliest.push_back(text_of(token, value));
    };
  }

  void publish(Flight& flight, Piece piece) {
    piece.odds = std::exchange(flight.odds, {});
    const std::lock_guard lock(state_.mutex);
    if (!piece.empty()) state_.queue.publish(flight, piece);
  }

  void take(Flight& flight, size_t index, Result<llm::Outcome> outcome) {
    ++flight.finished_tasks;
    if (!outcome.ok()) {
      const std::lock_guard lock(state_.mutex);
      return state_.fail(flight, {Code::kSystem, outcome.status().message()});
    }
    Plan& plan = flight.plan;
    plan.take(flight.request, index, *std::move(outcome));
    if (flight.finished_tasks < plan.tasks.size()) return;
    if (std::holds_alternative<Generate>(flight.request.work)) {
      publish(flight, plan.reader.finish());
    } else {
      plan.answer.prefill_seconds = Seconds(Clock::now() - flight.started).count();
    }
    generated_.add(static_cast<double>(plan.answer.reply_tokens));
    plan.conclude(flight.request, flight.engine->model->tokenizer());

    const std::lock_guard lock(state_.mutex);
    if (flight.is_over()) return;  // One of its other tasks may have failed.
    const auto answer = std::make_shared<const Answer>(std::move(plan.answer));
    if (flight.is_repeatable && flight.request.may_reuse)
      state_.answers.put(flight.key, answer, bytes_of(*answer));
    state_.queue.end(flight, {.answer = answer});
  }

  void count_work(Engine& engine) {
    const llm::Batcher::Counters now = engine.batcher->counters();
    const llm::Batcher::Counters before = std::exchange(engine.reported, now);
    computed_.add(static_cast<double>(now.computed_tokens - before.computed_tokens));
    reused_.add(static_cast<double>(now.reused_tokens - before.reused_tokens));
    preemptions_.add(static_cast<double>(now.preemptions - before.preemptions));
    evictions_.add(static_cast<double>(now.evicted_blocks - before.evicted_blocks));
    passes_.add(static_cast<double>(now.steps - before.steps));
  }

  SchedulerState& state_;
  SchedulerState::Lock lock_;
  uint64_t steps_ = 0;
  bool has_refused_ = false;  // Then a flight must be cleared away before the next step.
  Counter generated_ = token_counter("generated");
  Counter computed_ = token_counter("computed");
  Counter reused_ = token_counter("reused");
  Counter passes_{"ganglion_steps_total", "Passes over a model's weights"};
  Counter preemptions_{"ganglion_preemptions_total",
                       "Requests that gave up their room for a while"};
  Counter evictions_{
      "ganglion_cache_evictions_total", "Entries that gave way", {{"cache", "prefix"}}};
  Histogram waits_{"ganglion_queue_seconds", "From a request to the start of its inference"};
};

}  // namespace

void run_inference(SchedulerState& state) { Inference(state).run(); }

}  // namespace ganglion::serve
