#pragma once

#include <atomic>

#include "nic/port/queue.h"
#include "rules/enforce/ledger.h"
#include "rules/enforce/wire/challenge.h"

namespace ganglion::rules {

// What a rule keeps when its table is replaced.
class WireTally {
 public:
  explicit WireTally(size_t queues) : by_queue_(queues) {}

  // Only the queue's own thread may call it.
  void count(size_t queue, bool is_dropped);
  Counters total() const;
  // All queues share the meter, but the packets of a flood only read it.
  bool is_within_rate(const Rule& rule, int64_t now_ns);

 private:
  struct alignas(64) Counts {
    std::atomic<uint64_t> packets{0};
    std::atomic<uint64_t> dropped{0};
  };

  std::vector<Counts> by_queue_;
  std::atomic<int64_t> paid_until_ns_{0};
};

// The rules of one side of a wire. It is never changed, so threads can share it.
class WireTable {
 public:
  // Rules that `previous` has keep their tallies.
  WireTable(Book book, size_t queues, const WireTable* previous);

  const Book& book() const { return book_; }
  Counters counters(size_t index) const { return tallies_[index]->total(); }
  void judge(size_t queue, std::span<const nic::Frame> frames, std::span<nic::Verdict> verdicts,
             WireChallenge::Answers& answers) const;

 private:
  bool drops(size_t queue, const nic::Frame& frame, int64_t now_ns,
             WireChallenge::Answers& answers) const;

  Book book_;
  std::vector<nic::Prefix> destinations_;  // Apart from the rules, to be quick to run through.
  std::vector<uint8_t> is_outer_;
  std::vector<std::shared_ptr<WireTally>> tallies_;
  std::shared_ptr<WireChallenge> challenge_;  // Null until a rule has needed it.
};

}  // namespace ganglion::rules
