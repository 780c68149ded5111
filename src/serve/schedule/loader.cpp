#include <malloc.h>

#include "base/log.h"
#include "base/stopwatch.h"
#include "serve/schedule/scheduler_state.h"

namespace ganglion::serve {
namespace {

class Loader {
 public:
  explicit Loader(SchedulerState& state) : state_(state), lock_(state.mutex) {}

  void run() {
    while (!state_.is_stopping) {
      const Engine* idle = state_.pool.next_to_expire();
      const Clock::time_point expiry = idle != nullptr ? ModelPool::expiry(*idle) : kNoDeadline;
      if (expiry <= Clock::now()) {
        unload(*idle, "keep_alive");
      } else if (!advance()) {
        state_.wake_loader.wait_until(lock_,
                                      std::min(expiry, Clock::now() + std::chrono::hours(1)));
      }
    }
  }

 private:
  // Places what it can, and returns the first flight whose weights are not loaded.
  Flight* place_flights() {
    for (bool is_again = false;; is_again = true) {
      Flight* first = nullptr;
      for (const auto& [rank, flight] : state_.queue.flights()) {
        if (flight->stage != Flight::Stage::kUnplaced || state_.place(*flight)) continue;
        const bool is_loaded = state_.pool.find(*flight->card, flight->request.context) != nullptr;
        if (first == nullptr && !is_loaded) first = flight.get();
      }
      const bool is_still_wanted = first != nullptr && first->rank == state_.emptying_for;
      if (is_again || state_.emptying == nullptr || is_still_wanted) return first;
      state_.emptying = nullptr;
    }
  }

  // One step toward the engine that the first such flight needs. False if there is none to take.
  bool advance() {
    Flight* flight = place_flights();
    if (flight == nullptr) {
      opened_.reset();
      return false;
    }
    const Rank rank = flight->rank;
    if (!opened_ || opened_for_ != rank) {
      refuse(rank, open(*flight));
      return true;
    }
    const Engine* victim = state_.pool.victim_for(*opened_);
    if (victim == nullptr) {
      refuse(rank, start());
    } else if (victim->users == 0) {
      unload(*victim, "room");
    } else {
      state_.emptying_for = rank;
      // Whatever was held back from another engine can be placed now.
      return std::exchange(state_.emptying, victim) != victim;
    }
    return true;
  }

  // The flight may have been cancelled while the lock was not held.
  void refuse(Rank rank, const Status& status) {
    if (status.ok()) return;
    opened_.reset();
    const auto found = state_.queue.flights().find(rank);
    if (found == state_.queue.flights().end()) return;
    Flight& flight = *found->second;
    log_event(Level::kWarning, "cannot load",
              {{"model", flight.card->name}, {"error", status.message()}});
    // Not the request's fault, whatever is wrong with the file.
    state_.fail(flight,
                failure(Code::kSystem, "cannot load {}: {}", flight.card->name, status.message()));
    state_.release(flight);
  }

  Status open(const Flight& flight) {
    const models::Card card = flight.card;
    const size_t context = std::max<size_t>(flight.request.context, 1);
    const uint64_t room = state_.pool.room();
    opened_for_ = flight.rank;
    lock_.unlock();
    opened_.reset();
    // With the usual context if that fits, so that a short request does not cause a second load.
    const size_t usual = state_.settings.context;
    auto engine = Engine::open(card, std::max(context, usual), state_.settings, room);
    if (engine.ok() && (*engine)->bytes > room && context < usual)
      engine = Engine::open(card, context, state_.settings, room);
    lock_.lock();
    GANGLION_ASSIGN(opened_, std::move(engine));
    return state_.pool.could_hold(*opened_);
  }

  Status start() {
    const Stopwatch watch;
    state_.emptying = nullptr;
    lock_.unlock();
    const Status status = opened_->start(state_.threads);
    lock_.lock();
    GANGLION_TRY(status);
    loads_.add();
    log_event(Level::kInfo, "loaded",
              {{"model", opened_->card->name},
               {"bytes", opened_->bytes},
               {"context", opened_->options.context},
               {"ms", static_cast<int64_t>(watch.seconds() * 1e3)}});
    opened_->last_used = Clock::now();
    state_.pool.add(std::move(opened_));
    place_flights();  // Before a keep_alive of 0 could take it away again.
    return {};
  }

  void unload(const Engine& engine, const std::string& reason) {
    log_event(Level::kInfo, "unloaded", {{"model", engine.card->name}, {"reason", reason}});
    Counter("ganglion_model_unloads_total", "Models that left memory", {{"reason", reason}}).add();
    if (state_.emptying == &engine) state_.emptying = nullptr;
    std::unique_ptr<Engine> taken = state_.pool.take(engine);
    lock_.unlock();
    taken.reset();
    malloc_trim(0);  // A tokenizer is many small blocks, which would otherwise stay resident.
    lock_.lock();
  }

  SchedulerState& state_;
  SchedulerState::Lock lock_;
  std::unique_ptr<Engine> opened_;  // Read and weighed, but not started.
  Rank opened_for_;
  Counter loads_{"ganglion_model_loads_total", "Models that were loaded"};
};

}  // namespace

void run_loader(SchedulerState& state) { Loader(state).run(); }

}  // namespace ganglion::serve
