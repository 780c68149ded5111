#pragma once

#include <map>

#include "serve/schedule/plan.h"

namespace ganglion::serve {

// One job's wish for an answer.
struct Subscriber {
  Job job;
  Callbacks callbacks;
  Clock::time_point submitted;
  Clock::time_point deadline;
  Source source = Source::kComputed;
  bool has_heard = false;
};

// The highest priority first, and then the oldest.
using Rank = std::pair<int, Job>;

// The work for one request, or for several identical ones.
struct Flight {
  // In order. A flight has an engine from kPlaced on.
  enum class Stage : uint8_t { kUnplaced, kPlaced, kPlanning, kPlanned, kRunning };

  Priority priority;
  Rank rank;
  Clock::time_point submitted;
  Request request;
  models::Card card;
  std::string key;
  bool is_repeatable = false;

  Stage stage = Stage::kUnplaced;
  std::vector<Subscriber> subscribers;  // With none, it is over and only waits to be cleared away.
  Engine* engine = nullptr;
  Plan plan;

  // These belong to the inference thread.
  Clock::time_point started;
  std::vector<llm::Batcher::Ticket> tickets;  // One for each task that has been added.
  size_t finished_tasks = 0;
  std::vector<Odds> odds;  // Of tokens whose text has not been shown yet.

  bool is_over() const { return subscribers.empty(); }
};

// Every unfinished flight, and the bookkeeping of who waits for which. Not thread-safe.
class Queue {
 public:
  static constexpr size_t kMaxBytes = 64 << 20;  // Of requests, for each priority.

  // `capacity` counts the jobs that run too.
  Queue(size_t capacity, Seconds max_wait) : capacity_(capacity), max_wait_(max_wait) {}

  // Refuses as busy, joins an identical flight, or adds this one. Returns the one that was added.
  Flight* admit(std::unique_ptr<Flight> flight, Subscriber subscriber);
  // Returns whether that left a flight with nobody waiting for it.
  bool cancel(Job job);
  // Ends the jobs that are past their deadline or have waited too long, and returns when the next
  // one will be.
  Clock::time_point expire(Clock::time_point now);

  void publish(Flight& flight, const Piece& piece);
  void end(Flight& flight, const Reply& reply);
  // For a job that never gets a flight. This alone is thread-safe.
  void answer_now(const Subscriber& subscriber, const Reply& reply) const;
  // Only for a flight that is over.
  void erase(const Flight& flight) { flights_.erase(Rank(flight.rank)); }

  // By rank.
  const std::map<Rank, std::unique_ptr<Flight>>& flights() const { return flights_; }
  size_t jobs() const { return jobs_.size(); }
  size_t running_jobs() const;
  Reply busy(std::string_view why) const;

 private:
  struct Load {
    size_t jobs = 0;
    size_t bytes = 0;
  };

  bool make_room(const Flight& flight);
  void subscribe(Flight& flight, Subscriber subscriber);
  void tell(Subscriber& subscriber, const Piece& piece) const;
  void unsubscribe(Flight& flight, size_t index);

  size_t capacity_;
  Seconds max_wait_;
  std::map<Rank, std::unique_ptr<Flight>> flights_;
  std::unordered_map<Job, Flight*> jobs_;
  std::map<std::pair<Priority, std::string_view>, Flight*> joinable_;
  std::array<Load, 3> loads_;  // By priority.

  std::array<Counter, 5> endings_ = ending_counters();  // By Ending, and then the cancelled.
  Counter merged_{"ganglion_requests_merged_total", "Requests that joined an identical one"};
  Histogram latency_{"ganglion_request_seconds", "From a request to the end of its answer"};
  Histogram first_token_{"ganglion_first_token_seconds", "From a request to its first text"};
  static std::array<Counter, 5> ending_counters();
};

}  // namespace ganglion::serve
