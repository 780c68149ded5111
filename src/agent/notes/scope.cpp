#include "agent/notes/scope.h"

#include <algorithm>
#include <map>
#include <set>

#include "agent/notes/references.h"
#include "agent/steer/goal.h"
#include "base/text.h"

namespace ganglion::agent {
namespace {

constexpr int64_t kNanosecondsASecond = 1'000'000'000;

// Whom a reference means, from the farthest to the nearest.
enum class Referent : uint8_t { kOther, kBystander, kMainLink, kUnknown, kOurs };

bool overlaps(const Mention& mention, const nic::Prefix& prefix) {
  return mention.contains(prefix.first()) || prefix.contains(mention.first);
}

Referent fit_of(const Reference& reference, const TrafficScope& traffic, bool may_be_any) {
  const Referent unknown = may_be_any ? Referent::kUnknown : Referent::kOther;
  Referent fit = Referent::kOurs;
  if (reference.address != nullptr) {
    const bool fits =
        std::any_of(traffic.hosts.begin(), traffic.hosts.end(),
                    [&](const auto& host) { return overlaps(*reference.address, host); });
    if (!fits) fit = traffic.hosts.empty() ? unknown : Referent::kOther;
  }
  const auto holds_one = [&](const PortRange& range) {
    return std::any_of(traffic.ports.begin(), traffic.ports.end(),
                       [&](uint16_t port) { return port >= range.low && port <= range.high; });
  };
  if (reference.ports.empty() ||
      std::any_of(reference.ports.begin(), reference.ports.end(), holds_one)) {
    return fit;
  }
  // A move on a whole host takes each of its ports along.
  if (traffic.ports.empty() && may_be_any && reference.address != nullptr) return fit;
  return std::min(fit, traffic.ports.empty() ? unknown : Referent::kOther);
}

bool points_at(const Reference& reference, const LinkScope& link) {
  if (!reference.interface.empty()) return reference.interface == ascii_lowercase(link.interface);
  return reference.address != nullptr && link.gateway &&
         reference.address->first == *link.gateway && reference.address->last == *link.gateway;
}

// "Only 10.0.0.9 may be slowed" speaks of every other host. "Slow 10.0.0.9 only if I agree" does
// not.
bool speaks_of_the_rest(const Note& note, const Reference& last) {
  const std::vector<Word> words = split_words(note.text);
  for (size_t index = 0; index < words.size(); ++index) {
    const bool starts_a_condition =
        words[index].text == "only" && words[index].begin >= last.end && index + 1 < words.size() &&
        words[index + 1].clause == words[index].clause &&
        words[index + 1].is_one_of({"if", "when", "after", "once", "with"});
    if (!starts_a_condition &&
        words[index].is_one_of({"only", "except", "excluding", "besides", "apart", "else", "sole",
                                "solely", "rest", "but", "other", "others", "exception"})) {
      return true;
    }
  }
  return false;
}

class Resolver {
 public:
  Resolver(const NoteScope& scope, std::span<const Note> notes) : scope_(scope) {
    const std::array interfaces{scope.link.interface, scope.main_link.interface};
    learn(link_name_of(scope.link.interface), true, Referent::kOurs);
    learn(link_name_of(scope.main_link.interface), true, Referent::kMainLink);
    for (const Note& note : notes) {
      references_.push_back(references_in(note, interfaces));
      for (const Reference& reference : references_.back()) {
        if (!reference.is_only_a_name())
          learn(reference.name, reference.names_a_link, referent_of(reference));
      }
    }
  }

  void add(const Note& note, size_t index, std::vector<ScopedNote>& found) const {
    const std::vector<Reference>& references = references_[index];
    std::set<std::string_view> loose_traffic;
    std::set<std::string_view> loose_links;
    Referent nearest = Referent::kOther;
    for (const Reference& reference : references) {
      const Referent referent = referent_of(reference);
      nearest = std::max(nearest, referent);
      if (referent == Referent::kUnknown && reference.is_only_a_name())
        (reference.names_a_link ? loose_links : loose_traffic).insert(reference.name);
    }
    if (!references.empty() && nearest == Referent::kOther &&
        !speaks_of_the_rest(note, references.back()))
      return;
    if (is_only_a_goal(note)) return;
    if (loose_traffic.empty()) loose_traffic.emplace();
    if (loose_links.empty()) loose_links.emplace();
    for (const std::string_view traffic : loose_traffic) {
      for (const std::string_view link : loose_links)
        found.push_back(worded(note, references, traffic, link));
    }
  }

 private:
  void learn(std::string_view name, bool of_link, Referent referent) {
    if (name.empty()) return;
    names_[name] = std::max(names_[name], referent);
    if (referent == Referent::kOurs) (of_link ? link_has_name_ : traffic_has_name_) = true;
  }

  Referent referent_of(const Reference& reference) const {
    if (reference.is_only_a_name()) {
      if (const auto known = names_.find(reference.name); known != names_.end())
        return known->second;
      const bool is_ruled_out = reference.names_a_link
                                    ? link_has_name_ || scope_.link.interface.empty()
                                    : traffic_has_name_;
      return is_ruled_out ? Referent::kOther : Referent::kUnknown;
    }
    if (points_at(reference, scope_.link)) return Referent::kOurs;
    if (points_at(reference, scope_.main_link)) return Referent::kMainLink;
    if (reference.names_a_link) return Referent::kOther;
    const Referent fit = fit_of(reference, scope_.traffic, scope_.may_be_any_traffic);
    const bool is_bystander =
        fit != Referent::kOurs && fit_of(reference, scope_.bystander, false) == Referent::kOurs;
    return is_bystander ? Referent::kBystander : fit;
  }

  // Of the names that nothing ties down, `traffic` and `link` are taken to be ours.
  ScopedNote worded(const Note& note, std::span<const Reference> references,
                    std::string_view traffic, std::string_view link) const {
    ScopedNote scoped{&note};
    scoped.in_doubt = references.empty() && !note.host_name.empty();
    size_t copied = 0;
    for (const Reference& reference : references) {
      Referent referent = referent_of(reference);
      if (referent == Referent::kUnknown && reference.is_only_a_name() &&
          reference.name != (reference.names_a_link ? link : traffic)) {
        referent = Referent::kOther;
      }
      const bool is_ours = referent >= Referent::kUnknown;
      scoped.in_doubt |= referent == Referent::kUnknown;
      scoped.is_specific |= referent == Referent::kOurs;
      scoped.wording += note.text.substr(copied, reference.begin - copied);
      if (referent == Referent::kMainLink) {
        scoped.wording += "the main link";
      } else {
        const bool is_link = reference.names_a_link || points_at(reference, scope_.link);
        scoped.wording +=
            fmt::format("{} {}", is_ours ? "this" : "another", is_link ? "link" : "host");
      }
      copied = reference.end;
    }
    scoped.wording += note.text.substr(copied);
    return scoped;
  }

  const NoteScope& scope_;
  std::vector<std::vector<Reference>> references_;  // For each note.
  std::map<std::string_view, Referent> names_;
  bool traffic_has_name_ = false;
  bool link_has_name_ = false;
};

}  // namespace

std::vector<ScopedNote> notes_on(const NoteScope& scope, std::span<const Note> notes) {
  const Resolver resolver(scope, notes);
  std::vector<ScopedNote> found;
  for (size_t index = 0; index < notes.size(); ++index) {
    if (notes[index].schedule.holds_at(scope.unix_ns / kNanosecondsASecond))
      resolver.add(notes[index], index, found);
  }
  return found;
}

}  // namespace ganglion::agent
