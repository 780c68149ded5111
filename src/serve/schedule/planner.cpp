#include "serve/schedule/scheduler_state.h"

namespace ganglion::serve {
namespace {

// A plan can be far larger than its request, so only a batch's worth is made ahead.
Flight* next_to_plan(const SchedulerState& state, bool is_for_decisions) {
  std::map<const Engine*, int64_t> planned;
  for (const auto& [rank, flight] : state.queue.flights()) {
    if ((flight->priority == Priority::kDecision) != is_for_decisions) continue;
    if (flight->stage == Stage::kPlanned) ++planned[flight->engine];
    if (flight->stage != Stage::kPlaced) continue;
    if (planned[flight->engine] < state.settings.parallel ||
        std::holds_alternative<Load>(flight->request.work))
      return flight.get();
  }
  return nullptr;
}

void plan(SchedulerState& state, SchedulerState::Lock& lock, Flight& flight) {
  flight.stage = Stage::kPlanning;
  lock.unlock();
  auto made = Plan::make(flight.request, *flight.card, *flight.engine, state.settings.speculates);
  lock.lock();
  flight.stage = Stage::kPlanned;
  if (!made.ok()) {
    state.fail(flight, made.status());
  } else if (made->tasks.empty()) {
    made->answer.wait_seconds = Seconds(Clock::now() - flight.submitted).count();
    state.queue.end(flight, {.answer = std::make_shared<const Answer>(std::move(made->answer))});
  } else {
    flight.plan = *std::move(made);
    state.wake_inference.notify_one();
  }
  if (flight.is_over()) state.release(flight);
}

}  // namespace

void run_planner(SchedulerState& state, bool is_for_decisions) {
  auto& wake = is_for_decisions ? state.wake_decision_planner : state.wake_planner;
  for (SchedulerState::Lock lock(state.mutex); !state.is_stopping;) {
    const Clock::time_point now = Clock::now();
    const Clock::time_point due = state.queue.expire(now);
    state.tidy();
    if (Flight* flight = next_to_plan(state, is_for_decisions)) {
      plan(state, lock, *flight);
    } else {
      wake.wait_until(lock, std::min(due, now + std::chrono::hours(1)));
    }
  }
}

}  // namespace ganglion::serve
