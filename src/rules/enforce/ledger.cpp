#include "rules/enforce/ledger.h"

#include "rules/enforce/kinds.h"
#include "rules/enforce/printed.h"

namespace ganglion::rules {
namespace {

constexpr std::string_view kBookHeading = "ganglion rules, format 1";

std::string_view past_word(std::string_view line) {
  const size_t space = line.find(' ');
  return space == std::string_view::npos ? "" : line.substr(space + 1);
}

Book without_lapsed(Book book) {
  std::erase_if(book.entries, [](const Booking& entry) { return entry.ends_ns == 0; });
  return book;
}

void add_missing(std::vector<nic::Prefix>& list, const std::vector<nic::Prefix>& more) {
  for (const nic::Prefix& prefix : more) {
    if (std::count(list.begin(), list.end(), prefix) == 0) list.push_back(prefix);
  }
}

class Ledger final : public BackEnd {
 public:
  Ledger(Place place, std::unique_ptr<Outlet> outlet)
      : place_(std::move(place)), path_(place_.file(".rules")), outlet_(std::move(outlet)) {}

  std::string cannot_express(const Rule& rule) override {
    if (std::string missing = outlet_->cannot_express(rule); !missing.empty()) return missing;
    const Result<std::string> target = outlet_->target();
    if (!target.ok()) return "a rule while " + target.status().message();
    const Result<Book> book = load();
    return !book.ok() || outlet_->can_spare(rule, book->allowlist) ? "" : std::string(kNoSparing);
  }

  Result<Holdings> read() override {
    GANGLION_ASSIGN(book_, load());
    Holdings held{{}, book_.allowlist};
    const int64_t now = boot_time_ns();
    for (const Booking& entry : book_.entries) {
      held.rules.push_back({entry.id, entry.rule,
                            std::chrono::nanoseconds(std::max<int64_t>(entry.ends_ns - now, 0))});
    }
    if (!held.rules.empty()) GANGLION_TRY(outlet_->inspect(book_, held.rules));
    return held;
  }

  Status apply(const Holdings& /*before*/, const Change& change) override {
    if (!change.placed.empty()) GANGLION_TRY(choose_target());
    const Allowlist allowlist = change.allowlist.value_or(book_.allowlist);
    // All that may be out there if we die half way. What is on its way in or out has no time.
    Book pending = book_;
    add_missing(pending.allowlist.sources, allowlist.sources);
    add_missing(pending.allowlist.destinations, allowlist.destinations);
    for (Booking& entry : pending.entries) {
      if (std::count(change.removed.begin(), change.removed.end(), entry.id) > 0 ||
          !outlet_->can_spare(entry.rule, allowlist)) {
        entry.ends_ns = 0;
      }
    }
    for (const HeldRule& held : change.placed) GANGLION_TRY(enter(pending, held, allowlist));
    Book next = without_lapsed(pending);
    next.allowlist = allowlist;

    for (Booking& entry : pending.entries) {
      if (book_.find(entry.id) == nullptr) entry.ends_ns = 0;
    }
    GANGLION_TRY(save(pending));
    Status moved = outlet_->move(book_, next);
    if (moved.ok()) {
      GANGLION_TRY(save(next));
      return outlet_->await();
    }
    undo(std::move(pending), moved.code() == Code::kNetwork);
    return moved;
  }

  Status clear() override {
    GANGLION_ASSIGN(book_, load());
    Change change{.allowlist = Allowlist()};
    for (const Booking& entry : book_.entries) change.removed.push_back(entry.id);
    GANGLION_TRY(apply({}, change));
    return outlet_->remove_the_rest();
  }

 private:
  static constexpr std::string_view kNoSparing = "a rule that would take packets of the allowlist";

  Result<Book> load() const {
    const Kind* kind = kind_named(place_.back_end());
    const bool calls_peer =
        kind != nullptr && kind->expiry == Expiry::kReaper && !kind->is_on_kernel_interface;
    GANGLION_ASSIGN(const std::string text,
                    calls_peer ? read_if_trusted(path_) : read_if_there(path_));
    Result<Book> book = Book::parse(text);
    return book.ok() ? std::move(book) : book.status().within(path_);
  }

  Status save(const Book& book) const {
    if (!book.entries.empty() || book.allowlist != Allowlist())
      return replace_file(path_, book.text());
    unlink(path_.c_str());
    return {};
  }

  Status choose_target() {
    GANGLION_ASSIGN(std::string target, outlet_->target());
    if (!book_.entries.empty() && book_.target != target) {
      return failure(Code::kMismatch, "{} still holds rules that went elsewhere; clear them first",
                     place_.back_end());
    }
    book_.target = std::move(target);
    return {};
  }

  Status enter(Book& book, const HeldRule& held, const Allowlist& allowlist) const {
    if (!outlet_->can_spare(held.rule, allowlist)) {
      return failure(Code::kUnsupported, "{} cannot express {}", place_.back_end(), kNoSparing);
    }
    const int64_t ends_ns = boot_time_ns(held.remaining);
    if (const Booking* entry = book.find(held.id)) {
      book.entries[entry - book.entries.data()].ends_ns = ends_ns;
    } else {
      const uint32_t last = book.entries.empty() ? 0 : book.entries.back().slot;
      book.entries.push_back({held.id, held.rule, ends_ns, last + 1});
    }
    return {};
  }

  // Takes back the new rules. What may still be out there stays in the book, for the reaper.
  void undo(Book pending, bool is_uncertain) {
    Book kept = pending;
    kept.allowlist = book_.allowlist;
    kept.entries.clear();
    for (Booking& entry : pending.entries) {
      const Booking* old = book_.find(entry.id);
      if (old == nullptr) continue;
      if (entry.ends_ns != 0) entry.ends_ns = old->ends_ns;
      kept.entries.push_back(entry);
    }
    if (!is_uncertain) (void)outlet_->move(pending, kept);
    (void)save(is_uncertain ? pending : kept);
    // So that the reaper does not wait for the old time of a rule that should have gone.
    if (place_.due()) (void)place_.set_due(boot_time_ns());
  }

  Place place_;
  std::string path_;
  std::unique_ptr<Outlet> outlet_;
  Book book_;  // From the last read().
};

}  // namespace

Result<Book> Book::parse(std::string_view text) {
  Book book;
  const std::vector<std::string_view> lines = lines_of(text);
  if (lines.empty()) return book;
  if (lines[0] != kBookHeading) return failure(Code::kUnsupported, "it is not of this version");
  for (const std::string_view line : lines) {
    if (line.starts_with("target ")) book.target = past_word(line);
    if (line.starts_with("from ") || line.starts_with("to ")) {
      auto& list = line.starts_with("to ") ? book.allowlist.destinations : book.allowlist.sources;
      GANGLION_ASSIGN(list.emplace_back(), nic::Prefix::parse(past_word(line)));
    }
    if (!line.starts_with("rule ")) continue;
    const std::string_view from_slot = past_word(past_word(line));
    GANGLION_ASSIGN(const Rule rule, rule_from_label(past_word(from_slot)));
    book.entries.push_back({id_of(rule), rule,
                            static_cast<int64_t>(number_after(line, " ") & INT64_MAX),
                            static_cast<uint32_t>(number_after(from_slot, ""))});
  }
  return book;
}

std::string Book::text() const {
  std::string text = fmt::format("{}\ntarget {}\n", kBookHeading, target);
  for (const nic::Prefix& prefix : allowlist.sources) text += "from " + prefix.to_string() + "\n";
  for (const nic::Prefix& prefix : allowlist.destinations)
    text += "to " + prefix.to_string() + "\n";
  for (const Booking& entry : entries) {
    text += fmt::format("rule {} {} {}\n", entry.ends_ns, entry.slot, label_of(entry.rule));
  }
  return text;
}

const Booking* Book::find(std::string_view id) const {
  for (const Booking& entry : entries) {
    if (entry.id == id) return &entry;
  }
  return nullptr;
}

MadeBackEnd with_ledger(std::string back_end, const nic::Interface& interface,
                        std::unique_ptr<Outlet> outlet) {
  GANGLION_ASSIGN(Place place, Place::of(std::move(back_end), interface.name));
  return {std::make_unique<Ledger>(std::move(place), std::move(outlet))};
}

std::vector<nic::Prefix> source_prefixes(const Match& match) {
  std::vector<nic::Prefix> prefixes(match.sources.begin(), match.sources.end());
  if (match.source_net) prefixes.push_back(*match.source_net);
  return prefixes;
}

bool touches(const Match& match, const Allowlist& allowlist) {
  const std::vector<nic::Prefix> sources = source_prefixes(match);
  for (const nic::Prefix& allowed : allowlist.sources) {
    if (sources.empty() && allowed.is_v4() == match.destination.is_v4()) return true;
    for (const nic::Prefix& source : sources) {
      if (source.overlaps(allowed)) return true;
    }
  }
  return std::any_of(
      allowlist.destinations.begin(), allowlist.destinations.end(),
      [&](const nic::Prefix& allowed) { return allowed.overlaps(match.destination); });
}

}  // namespace ganglion::rules
