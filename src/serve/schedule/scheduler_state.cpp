#include "serve/schedule/scheduler_state.h"

namespace ganglion::serve {

SchedulerState::SchedulerState(const ServiceSettings& chosen, uint64_t model_budget)
    : settings(chosen),
      threads(chosen.threads),
      answers("answer", chosen.answer_cache.bytes),
      pool(model_budget, chosen.max_loaded),
      queue(chosen.max_queue + chosen.parallel, chosen.max_wait) {}

bool SchedulerState::is_in_use(const Engine& engine) const {
  return std::any_of(queue.flights().begin(), queue.flights().end(), [&](const auto& entry) {
    return entry.second->engine == &engine && !entry.second->is_over();
  });
}

bool SchedulerState::place(Flight& flight) {
  Engine* engine = pool.find(*flight.card, flight.request.context);
  if (engine == nullptr || (engine == emptying && flight.rank > emptying_for)) return false;
  // Clients already see it as unloaded, so its caches must not come back.
  if (engine->is_dismissed && !engine->is_pinned && !is_in_use(*engine)) return false;
  engine->is_dismissed = false;
  flight.engine = engine;
  flight.stage = Stage::kPlaced;
  // One that was about to be unloaded starts afresh.
  if (engine->users++ == 0 && engine->keep_alive == Seconds(0))
    engine->keep_alive = settings.keep_alive;
  engine->card = flight.card;
  engine->keep_alive = flight.request.keep_alive.value_or(engine->keep_alive);
  (flight.priority == Priority::kDecision ? wake_decision_planner : wake_planner).notify_one();
  return true;
}

void SchedulerState::release(Flight& flight) {
  if (flight.engine != nullptr) flight.engine->last_used = Clock::now();
  if (flight.engine == nullptr || --flight.engine->users == 0) wake_loader.notify_one();
  if (flight.stage == Stage::kPlanned) {
    wake_planner.notify_one();
    wake_decision_planner.notify_one();
  }
  queue.erase(flight);
  if (queue.jobs() == 0) emptied.notify_all();
}

void SchedulerState::tidy() {
  for (auto next = queue.flights().begin(); next != queue.flights().end();) {
    Flight& flight = *(next++)->second;
    if (!flight.is_over() || flight.stage == Stage::kPlanning) continue;
    if (flight.stage == Stage::kRunning) {
      wake_inference.notify_one();
    } else {
      release(flight);
    }
  }
}

}  // namespace ganglion::serve
