#pragma once

#include "serve/fleet/bus.h"
#include "serve/fleet/report.h"

namespace ganglion::fleet {

// fleet.sqlite in the state folder: this agent's reports until and after they are sent, the others'
// reports, and how far it has read. Thread-safe.
class Store {
 public:
  static constexpr int64_t kMaxHeard = 10'000;
  static constexpr int64_t kMaxSuggestions = 256;
  static constexpr int64_t kMaxSuggestionsOfOne = 64;

  struct Unsent {
    std::string id;
    std::string json;
  };
  struct Totals {
    int64_t unsent = 0;
    int64_t sent = 0;
    int64_t heard = 0;
  };

  static Result<std::unique_ptr<Store>> open(const std::string& state_dir, int64_t outbox);

  const std::string& origin() const { return origin_; }

  // A full outbox drops what has been sent, then the oldest incident, and only then an episode.
  Status add(const Report& report);
  Result<std::vector<Unsent>> unsent(int64_t most);  // Oldest first.
  Status mark_sent(const std::string& id);

  // The last sequence number that was read. With a new stream, all is read and sent again.
  Result<uint64_t> place_in(const Bus::Stream& stream);
  // Moves that place, and keeps the report if there is one. Returns whether it was news.
  Result<bool> take(uint64_t sequence, const Bus::Message& message, const Report* report);

  // Of episodes since that time whose latest word is that they were verified. Newest first.
  Result<std::vector<agent::Suggestion>> suggestions(int64_t since_ns);
  Result<Totals> totals();
  Result<std::string> latest_json(int64_t most);

 private:
  using Database = agent::memory::Database;

  Store(Database database, Database reader, int64_t outbox)
      : database_(std::move(database)), reader_(std::move(reader)), outbox_(outbox) {}

  std::mutex mutex_;
  Database database_;  // Guarded by `mutex_`.
  // A connection of their own for long queries, since a rule waits for add().
  std::mutex reader_mutex_;
  Database reader_;
  int64_t outbox_;
  std::string origin_;
};

}  // namespace ganglion::fleet
