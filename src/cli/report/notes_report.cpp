#include "cli/report/notes_report.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/report/json.h"
#include "cli/report/sections.h"

namespace ganglion::cli {
namespace {

using agent::Mention;
using agent::Reading;

std::vector<std::string> addresses(const agent::Note& note,
                                   std::initializer_list<Mention::Role> roles) {
  std::vector<std::string> list;
  for (const Mention& mention : note.mentions) {
    const std::string text = mention.to_string();
    if (std::count(roles.begin(), roles.end(), mention.role) > 0 &&
        std::count(list.begin(), list.end(), text) == 0) {
      list.push_back(text);
    }
  }
  return list;
}

struct Scope {
  std::vector<std::string> hosts;
  std::vector<std::string> senders;
  std::vector<std::string> exceptions;
  std::vector<std::string> ports;
};

Scope scope_of(const agent::Note& note) {
  Scope scope{addresses(note, {Mention::Role::kAny, Mention::Role::kReceiver}),
              addresses(note, {Mention::Role::kSender}),
              addresses(note, {Mention::Role::kException})};
  for (const auto& [low, high] : note.ports) {
    scope.ports.push_back(low == high ? std::to_string(low) : fmt::format("{}-{}", low, high));
  }
  return scope;
}

std::string describe(const Scope& scope) {
  std::string text = scope.hosts.empty() ? "every host" : joined(scope.hosts, ", ");
  if (!scope.exceptions.empty()) text += ", except " + joined(scope.exceptions, ", ");
  if (!scope.senders.empty()) text += "; from " + joined(scope.senders, ", ");
  if (!scope.ports.empty()) text += "; port " + joined(scope.ports, ", ");
  return text;
}

// Both the order in which effects are listed and the index of their words.
size_t effect_of(const agent::SubjectReading& reading) {
  if (!reading.is_sure) return 4;
  return reading.reading == Reading::kNothing ? 5 : static_cast<size_t>(reading.reading) - 1;
}

std::vector<std::string> describe(const agent::NoteView& view) {
  constexpr std::array<std::string_view, 6> kEffects{
      "no rule",  "ask the operator", "rate-limit", "drop", "unsure, so ask the operator",
      "no change"};
  std::map<size_t, std::vector<std::string>> by_effect;
  for (const agent::SubjectReading& reading : view.readings) {
    by_effect[effect_of(reading)].push_back(reading.subject);
  }
  std::vector<std::string> lines;
  for (const auto& [effect, subjects] : by_effect) {
    std::string which = effect == kEffects.size() - 1 ? "everything else" : joined(subjects, ", ");
    if (by_effect.size() == 1) which = "every kind of incident";
    for (std::string& line : wrapped(fmt::format("{}: {}", kEffects.at(effect), which))) {
      lines.push_back(std::move(line));
    }
  }
  return lines;
}

Json effects_of(const ReviewedNote& reviewed) {
  Json effects = Json::array();
  for (const agent::NoteView& view : reviewed.views) {
    for (const agent::SubjectReading& r : view.readings) {
      Json action;
      if (r.reading != Reading::kNothing) action = name(choice_for(r.reading));
      if (!r.is_sure) action = name(agent::Choice::kAskOperator);
      effects.push_back({{"hosts", view.hosts},
                         {"traffic", r.subject},
                         {"reading", name(r.reading)},
                         {"confidence", rounded(r.confidence)},
                         {"unsure", !r.is_sure},
                         {"action", action}});
    }
  }
  return effects;
}

Json goal_of(const ReviewedNote& reviewed) {
  if (!reviewed.goal) return nullptr;
  if (!reviewed.goal->ok()) return {{"error", reviewed.goal->status().message()}};
  const agent::Goal& goal = **reviewed.goal;
  return {{"service", goal.service()},
          {"destination", goal.destination.to_string()},
          {"delay_ms", goal.delay ? Json(*goal.delay * 1e3) : Json()},
          {"loss", goal.loss ? Json(*goal.loss) : Json()}};
}

}  // namespace

bool ReviewedNote::is_unsure() const {
  return std::any_of(views.begin(), views.end(), [](const agent::NoteView& view) {
    return !std::all_of(view.readings.begin(), view.readings.end(),
                        [](const agent::SubjectReading& r) { return r.is_sure; });
  });
}

std::vector<std::string> ReviewedNote::flags() const {
  std::vector<std::string> list;
  if (has_ended) list.emplace_back("its last date has passed");
  if (is_unsure())
    list.emplace_back("the model is unsure of it; name the traffic and say what to do");
  if (goal && !goal->ok()) {
    list.push_back("it looks like a goal, but is not pursued: " + goal->status().message());
  }
  if (!views.empty() && note->mentions.empty() && !note->host_name.empty()) {
    list.push_back(
        fmt::format("'{}' has no address, so the operator is asked instead", note->host_name));
  }
  return list;
}

std::string as_text(const ReviewedNote& reviewed) {
  const agent::Note& note = *reviewed.note;
  std::string out = fmt::format("Line {}: \"{}\"\n", note.line, note.text);
  const bool is_goal = reviewed.goal && reviewed.goal->ok();
  if (is_goal) {
    add_section(out, "Protects", wrapped((*reviewed.goal)->service()));
    add_section(out, "Goal", {(*reviewed.goal)->limits()});
  }
  if (!reviewed.views.empty()) add_section(out, "Covers", wrapped(describe(scope_of(note))));
  if (is_goal || !reviewed.views.empty()) add_section(out, "When", {note.schedule.to_string()});
  for (const agent::NoteView& view : reviewed.views) {
    if (reviewed.views.size() > 1) add_section(out, "For", {joined(view.hosts, ", ")});
    add_section(out, "Effect", describe(view));
  }
  add_section(out, "CHECK", reviewed.flags());
  return out;
}

std::string as_json(std::span<const ReviewedNote> notes) {
  Json list = Json::array();
  for (const ReviewedNote& reviewed : notes) {
    const Scope scope = scope_of(*reviewed.note);
    list.push_back({{"line", reviewed.note->line},
                    {"text", reviewed.note->text},
                    {"hosts", scope.hosts},
                    {"senders", scope.senders},
                    {"except", scope.exceptions},
                    {"ports", scope.ports},
                    {"when", reviewed.note->schedule.to_string()},
                    {"ended", reviewed.has_ended},
                    {"unsure", reviewed.is_unsure()},
                    {"flags", reviewed.flags()},
                    {"goal", goal_of(reviewed)},
                    {"effects", effects_of(reviewed)}});
  }
  return Json{{"notes", list}}.dump(2) + "\n";
}

}  // namespace ganglion::cli
