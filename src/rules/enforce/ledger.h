#pragma once

#include "rules/enforce/kinds.h"
#include "rules/enforce/place.h"

// For places that keep no time or no label of their own. A file lists their rules, and is written
// before anything is done there, so whoever comes after a crash knows what to undo.
namespace ganglion::rules {

struct Booking {
  std::string id;
  Rule rule;
  int64_t ends_ns = 0;  // By boot_time_ns().
  uint32_t slot = 0;    // From 1, and larger than that of every earlier rule.
};

struct Book {
  // An empty one if the text is.
  static Result<Book> parse(std::string_view text);
  std::string text() const;
  const Booking* find(std::string_view id) const;

  std::string target;  // Where the rules went, so that they can be taken back with no settings.
  Allowlist allowlist;
  std::vector<Booking> entries;
};

class Outlet {
 public:
  virtual ~Outlet() = default;

  // Where new rules go. It fails if the settings name nowhere.
  virtual Result<std::string> target() = 0;
  virtual std::string cannot_express(const Rule& rule) = 0;
  // False if the rule would take a packet of the allowlist's, and it has no way to spare that.
  virtual bool can_spare(const Rule& /*rule*/, const Allowlist& /*allowlist*/) { return true; }
  // Both have the same target. What `from` lists may be only partly there, or gone already.
  // Code::kNetwork means that the last step may yet take effect.
  virtual Status move(const Book& from, const Book& to) = 0;
  // `rules` follow the book's entries. Adds their counters, and zeroes the time of any that is
  // gone.
  virtual Status inspect(const Book& book, std::vector<HeldRule>& rules) = 0;
  // For one that reads the file itself: waits until it has.
  virtual Status await() { return {}; }
  // After its rules have been cleared.
  virtual Status remove_the_rest() { return {}; }
};

MadeBackEnd with_ledger(std::string back_end, const nic::Interface& interface,
                        std::unique_ptr<Outlet> outlet);

// Whether the allowlist has some packet that the match's addresses take.
bool touches(const Match& match, const Allowlist& allowlist);
// The match's sources; none for any.
std::vector<nic::Prefix> source_prefixes(const Match& match);

}  // namespace ganglion::rules
