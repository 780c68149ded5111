#pragma once

#include <atomic>
#include <condition_variable>

#include "serve/schedule/model_pool.h"
#include "serve/schedule/queue.h"

namespace ganglion::serve {

using Stage = Flight::Stage;

// What the scheduler's threads share. A flight passes from one to the next: the loader finds it an
// engine, a planner makes its tasks, and inference runs them. Each does its slow work unlocked, so
// none holds up another. That is safe because only the thread whose stage a flight is in may erase
// it, and an engine stays for as long as it has users.
struct SchedulerState {
  using Lock = std::unique_lock<std::mutex>;

  SchedulerState(const ServiceSettings& chosen, uint64_t model_budget);

  // These need the lock.

  // Gives the flight its engine, if that is loaded and not being emptied for an earlier flight.
  bool place(Flight& flight);
  void fail(Flight& flight, Status status) {
    queue.end(flight, {Ending::kFailed, std::move(status)});
  }
  // Unlike its count of users, this is false as soon as the last answer has been given.
  bool is_in_use(const Engine& engine) const;
  // Erases a flight that is over.
  void release(Flight& flight);
  // Does so for those that no thread is working on, and has inference see to its own.
  void tidy();

  const ServiceSettings settings;
  llm::ThreadPool threads;
  LruCache<const Answer> answers;

  mutable std::mutex mutex;
  std::condition_variable wake_loader;
  std::condition_variable wake_planner;
  std::condition_variable wake_decision_planner;
  std::condition_variable wake_inference;
  std::condition_variable emptied;
  ModelPool pool;
  Queue queue;
  const Engine* emptying = nullptr;  // It has to go to make room for the flight of that rank.
  Rank emptying_for;
  bool is_stopping = false;
};

// Each is one thread's life, and returns when is_stopping is set.
void run_loader(SchedulerState& state);
// Planners also keep the deadlines. Decisions have their own, so no long prompt holds them up.
void run_planner(SchedulerState& state, bool is_for_decisions);
void run_inference(SchedulerState& state);

}  // namespace ganglion::serve
