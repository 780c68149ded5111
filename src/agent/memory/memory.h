#pragma once

#include <mutex>

#include "agent/memory/database.h"
#include "agent/memory/episode.h"

namespace ganglion::agent::memory {

// One back end on one interface.
struct Place {
  std::string interface;
  std::string back_end;

  auto operator<=>(const Place&) const = default;
};

// A rule that the agent has placed, or was about to.
struct OwnRule {
  Place place;
  std::string id;
  std::string label;
  int64_t episode = 0;
  Seconds life{};
};

struct Feedback {
  int64_t episode = 0;
  bool was_right = false;
  std::string kind;    // What it really was.
  std::string remedy;  // What should have been done. "nothing", or none at all, rejects them all.
  std::string comment;
};

struct Recollection {
  Precedent precedent;
  bool is_same_target = false;
  int64_t time_ns = 0;
};

struct Bounds {
  int64_t episodes = 10'000;
  int64_t audit_entries = 100'000;
  uint64_t bytes = 256 << 20;
};

// Which rows to read. They come oldest first.
struct Page {
  static constexpr int64_t kMaxRows = 200;

  std::optional<int64_t> after;  // An id. Without one, the page is the newest.
  int64_t rows = 20;
};

// A rule as a data plane holds it now.
struct LiveRule {
  Place place;
  rules::HeldRule held;
  int64_t episode = 0;  // 0 for the operator's.
};

// What the agent keeps in its state folder. Each call is one transaction. Thread-safe.
class Memory {
 public:
  static constexpr size_t kMaxBaselineBytes = 32 << 20;

  static std::string path_in(const std::string& state_dir) { return state_dir + "/memory.sqlite"; }
  static Result<std::unique_ptr<Memory>> open(const std::string& state_dir);

  // Higher than that of any episode, even one that has been forgotten.
  Result<int64_t> next_episode();
  Status save(const Episode& episode);
  // Only its id, job, key, kind and target.
  Result<Episode> heading_of(int64_t episode);
  // Ends what a dead agent left open, and returns how many episodes that was.
  Result<int64_t> interrupt_open(int64_t now_ns);
  // Replaces earlier feedback on the episode.
  Status add(const Feedback& feedback, int64_t now_ns);
  // How remedies fared in like episodes: the same target's first, and then the newest first.
  Result<std::vector<Recollection>> recall(const Concern& concern, int64_t except_episode);

  Status remember(const OwnRule& rule);
  Status forget(const Place& place, const std::string& rule_id);
  Result<std::vector<OwnRule>> own_rules();
  Status save_allowlist(const Place& place, const char* owner, const rules::Allowlist& allowlist);
  Result<rules::Allowlist> allowlist(const Place& place, const char* owner);
  Result<std::vector<Place>> places_with_allowlists();

  Status save_baseline(const std::string& job, std::string data, int64_t now_ns);
  Result<std::string> baseline(const std::string& job);  // Empty if there is none.
  Status audit(int64_t time_ns, const std::string& event, int64_t episode, std::string json);
  // Forgets the oldest of what has ended, and returns how many rows that was.
  Result<int64_t> trim(const Bounds& bounds);

  // JSON objects, for people and programs.
  Result<std::vector<std::string>> episodes_json(const Page& page);
  Result<std::vector<std::string>> audit_json(const Page& page);
  Result<std::string> totals_json();
  // Answers from memory and from `live` alone, which is null if the rules could not be read.
  Result<std::string> answer_json(std::string_view question, const std::vector<LiveRule>* live);

 private:
  explicit Memory(Database database) : database_(std::move(database)) {}

  std::mutex mutex_;
  Database database_;  // Guarded by `mutex_`.
};

}  // namespace ganglion::agent::memory
