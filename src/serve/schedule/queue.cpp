#include "serve/schedule/queue.h"

#include <algorithm>

namespace ganglion::serve {
namespace {

double seconds_since(Clock::time_point then) { return Seconds(Clock::now() - then).count(); }

}  // namespace

std::array<Counter, 5> Queue::ending_counters() {
  const auto counter = [](const char* outcome) {
    return Counter("ganglion_requests_total", "Requests for inference, by how they ended",
                   {{"outcome", outcome}});
  };
  return {counter("answered"), counter("busy"), counter("expired"), counter("failed"),
          counter("cancelled")};
}

// The wait of the oldest job that has not started is the best guess of a new one's.
Reply Queue::busy(std::string_view why) const {
  double wait = 1;
  for (const auto& [rank, flight] : flights_) {
    if (flight->stage == Flight::Stage::kRunning) continue;
    wait = std::clamp(seconds_since(flight->submitted), 1.0, 60.0);
    break;
  }
  return {.ending = Ending::kBusy,
          .status = failure(Code::kSystem, "server busy, please try again: {}", why),
          .retry_after = Seconds(wait)};
}

// Work that has started is never displaced, so each priority may add up to the capacity.
bool Queue::make_room(const Flight& flight) {
  Load as_urgent;
  for (auto priority = static_cast<size_t>(flight.priority); priority < loads_.size(); ++priority) {
    as_urgent.jobs += loads_[priority].jobs;
    as_urgent.bytes += loads_[priority].bytes;
  }
  if (as_urgent.jobs >= capacity_ || as_urgent.bytes >= kMaxBytes) return false;
  if (jobs_.size() < capacity_) return true;
  for (auto last = flights_.rbegin(); last != flights_.rend(); ++last) {
    Flight& other = *last->second;
    if (other.priority >= flight.priority) break;
    if (other.is_over() || other.stage == Flight::Stage::kRunning) continue;
    answer_now(other.subscribers.back(), busy("a more urgent request took its place"));
    unsubscribe(other, other.subscribers.size() - 1);
    break;
  }
  return true;
}

Flight* Queue::admit(std::unique_ptr<Flight> flight, Subscriber subscriber) {
  if (!make_room(*flight)) {
    answer_now(subscriber, busy("the queue is full"));
    return nullptr;
  }
  if (flight->is_repeatable && flight->request.may_reuse) {
    const auto [place, is_new] =
        joinable_.try_emplace({flight->priority, flight->key}, flight.get());
    if (!is_new) {
      Flight& twin = *place->second;
      merged_.add();
      subscriber.source = Source::kMerged;
      if (twin.stage == Flight::Stage::kRunning && !twin.plan.answer.reply.empty())
        tell(subscriber, twin.plan.answer.reply);
      subscribe(twin, std::move(subscriber));
      return nullptr;
    }
  }
  loads_[static_cast<size_t>(flight->priority)].bytes += flight->key.size();
  subscribe(*flight, std::move(subscriber));
  const Rank rank = flight->rank;
  return flights_.emplace(rank, std::move(flight)).first->second.get();
}

void Queue::subscribe(Flight& flight, Subscriber subscriber) {
  ++loads_[static_cast<size_t>(flight.priority)].jobs;
  jobs_[subscriber.job] = &flight;
  flight.subscribers.push_back(std::move(subscriber));
}

void Queue::unsubscribe(Flight& flight, size_t index) {
  Load& load = loads_[static_cast<size_t>(flight.priority)];
  --load.jobs;
  jobs_.erase(flight.subscribers[index].job);
  flight.subscribers.erase(flight.subscribers.begin() + static_cast<ptrdiff_t>(index));
  if (!flight.is_over()) return;
  load.bytes -= flight.key.size();
  const auto place = joinable_.find({flight.priority, flight.key});
  if (place != joinable_.end() && place->second == &flight) joinable_.erase(place);
}

bool Queue::cancel(Job job) {
  const auto found = jobs_.find(job);
  if (found == jobs_.end()) return false;
  Flight& flight = *found->second;
  size_t index = 0;
  while (flight.subscribers[index].job != job) ++index;
  unsubscribe(flight, index);
  endings_.back().add();
  return flight.is_over();
}

Clock::time_point Queue::expire(Clock::time_point now) {
  const auto max_wait = std::chrono::duration_cast<Clock::duration>(max_wait_);
  Clock::time_point next = kNoDeadline;
  for (const auto& [rank, flight] : flights_) {
    for (size_t index = flight->subscribers.size(); index-- > 0;) {
      const Subscriber& subscriber = flight->subscribers[index];
      const Clock::time_point patience =
          flight->stage == Flight::Stage::kRunning ? kNoDeadline : subscriber.submitted + max_wait;
      if (const auto due = std::min(subscriber.deadline, patience); due > now) {
        next = std::min(next, due);
        continue;
      }
      answer_now(subscriber,
                 subscriber.deadline <= now
                     ? Reply{Ending::kExpired, failure(Code::kSystem, "the deadline passed")}
                     : busy("it waited too long in the queue"));
      unsubscribe(*flight, index);
    }
  }
  return next;
}

void Queue::tell(Subscriber& subscriber, const Piece& piece) const {
  if (!std::exchange(subscriber.has_heard, true))
    first_token_.observe(seconds_since(subscriber.submitted));
  if (subscriber.callbacks.on_piece) subscriber.callbacks.on_piece(piece);
}

void Queue::publish(Flight& flight, const Piece& piece) {
  flight.plan.answer.reply.append(piece);
  for (Subscriber& subscriber : flight.subscribers) tell(subscriber, piece);
}

void Queue::end(Flight& flight, const Reply& reply) {
  while (!flight.is_over()) {
    answer_now(flight.subscribers.back(), reply);
    unsubscribe(flight, flight.subscribers.size() - 1);
  }
}

void Queue::answer_now(const Subscriber& subscriber, const Reply& reply) const {
  endings_[static_cast<size_t>(reply.ending)].add();
  if (reply.ending == Ending::kAnswered) latency_.observe(seconds_since(subscriber.submitted));
  Reply own = reply;
  own.source = subscriber.source;
  subscriber.callbacks.on_reply(own);
}

size_t Queue::running_jobs() const {
  size_t count = 0;
  for (const auto& [rank, flight] : flights_)
    count += flight->stage == Flight::Stage::kRunning ? flight->subscribers.size() : 0;
  return count;
}

}  // namespace ganglion::serve
