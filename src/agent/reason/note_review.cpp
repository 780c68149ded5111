#include "agent/reason/note_review.h"

#include <algorithm>

#include "agent/notes/relevance.h"
#include "agent/reason/decide.h"

namespace ganglion::agent {
namespace {

SubjectReading reading_of(std::string subject, const Belief& belief) {
  const NoteOutcome outcome = outcome_of(belief, Choice::kDrop);
  return {std::move(subject), likeliest<Reading>(belief).value, outcome.probability,
          outcome.is_sure};
}

Result<NoteView> view_for(const Note& note, std::span<const Mention> hosts, Judge& judge) {
  const std::string wording = wording_for(note, [&](const Mention& mention) {
    if (mention.role == Mention::Role::kSender) return Party::kSender;
    const bool is_host = std::any_of(hosts.begin(), hosts.end(), [&](const Mention& host) {
      return host.contains(mention.first) && mention.role != Mention::Role::kException;
    });
    return is_host ? Party::kHost : Party::kOther;
  });
  NoteView view;
  for (const Mention& host : hosts) view.hosts.push_back(host.to_string());
  for (std::string& subject : common_subjects()) {
    GANGLION_ASSIGN(const Belief belief, judge.read(wording, subject));
    view.readings.push_back(reading_of(std::move(subject), belief));
  }
  return view;
}

std::vector<Mention> distinct_hosts(const Note& note) {
  std::vector<Mention> hosts;
  for (const Mention& m : note.mentions) {
    const bool is_new = std::none_of(hosts.begin(), hosts.end(), [&](const Mention& host) {
      return host.first == m.first && host.last == m.last;
    });
    if (is_new && (m.role == Mention::Role::kAny || m.role == Mention::Role::kReceiver))
      hosts.push_back(m);
  }
  return hosts;
}

}  // namespace

Result<std::vector<NoteView>> review_note(const Note& note, Judge& judge) {
  const std::vector<Mention> hosts = distinct_hosts(note);
  if (hosts.empty() || hosts.size() > kMaxHostsReadApart) {
    GANGLION_ASSIGN(NoteView view, view_for(note, hosts, judge));
    return std::vector{std::move(view)};
  }
  std::vector<NoteView> views;
  for (const Mention& host : hosts) {
    GANGLION_ASSIGN(NoteView view, view_for(note, {&host, 1}, judge));
    const auto same = std::find_if(views.begin(), views.end(), [&](const NoteView& other) {
      return std::equal(view.readings.begin(), view.readings.end(), other.readings.begin(),
                        std::mem_fn(&SubjectReading::says_the_same));
    });
    if (same == views.end()) {
      views.push_back(std::move(view));
    } else {
      same->hosts.push_back(view.hosts.front());
    }
  }
  return views;
}

}  // namespace ganglion::agent
