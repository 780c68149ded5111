#pragma once

#include "agent/live/loop.h"

namespace ganglion::agent::live {

// What of the configuration can change while the agent runs: the notes, the goals and the
// allowlist.
struct SiteFiles {
  std::string config;  // Only its agent.allow.from and agent.allow.to are read again.
  std::string notes;
  std::string goals;
  std::string allowlist;
  rules::Allowlist from_flags;
};

// Lines of "from CIDR" or "to CIDR". A bare CIDR is a source, and '#' starts a comment.
Result<rules::Allowlist> parse_allowlist(std::string_view text);

// Follows those files. One that is bad or gone keeps its last good content. Thread-safe.
class Site {
 public:
  using Notes = std::shared_ptr<const std::vector<Note>>;

  static Result<std::unique_ptr<Site>> load(const SiteFiles& files);

  Notes notes() const;
  rules::Allowlist allowlist() const;
  // Takes a change once two calls have seen the same text, since an editor may be half done. With
  // `at_once` it takes each file as it is. Returns the first failure, having told each.
  Status reload(Loop& loop, Journal& journal, bool at_once);
  // What is wrong with the files as they are now.
  std::vector<std::string> problems() const;

 private:
  enum Kind : uint8_t { kConfig, kNotes, kGoals, kAllowlist, kKindCount };
  struct File {
    std::string path;
    bool is_followed = false;  // A pipe can be read only once.
    std::string seen;
    std::string taken;
    std::string problem;
    std::vector<Note> notes;
    rules::Allowlist allowlist;
  };

  static Status parse(Kind kind, const std::string& text, File& file);
  Status take(Kind kind, const std::string& text, Loop* loop);

  rules::Allowlist from_flags_;
  std::mutex reloading_;
  std::array<File, kKindCount> files_;  // Guarded by `reloading_`.
  mutable std::mutex mutex_;            // Guards the rest, and is never held for long.
  Notes notes_ = std::make_shared<const std::vector<Note>>();
  rules::Allowlist allowlist_;
  std::vector<std::string> problems_;
};

}  // namespace ganglion::agent::live
